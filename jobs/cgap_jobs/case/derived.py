"""Files that spare a later run from decoding a photo again. A damaged one is simply made anew."""

import json
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from isal.isal_zlib import crc32

from cgap_jobs.case.folder import Case

ANSWERS = "answers"
# Another release may answer differently.
RELEASE = version("cgap")


def read_derived(case: Case, name: str) -> bytes | None:
    if not case.has(name):
        return None
    data = case.read(name)
    checksum, body = data[:4].to_pybytes(), data[min(len(data), 4) :].to_pybytes()
    return body if crc32(body).to_bytes(4) == checksum else None


def write_derived(case: Case, name: str, body: bytes) -> None:
    case.write(name, crc32(body).to_bytes(4) + body)


@dataclass(frozen=True)
class CaseMemory:
    """The library's `Memory`, as one small file for each photo that had to be read again."""

    case: Case

    def __call__(
        self, sha256: str, question: tuple[object, ...], work_out: Callable[[], Sequence[Any]]
    ) -> Sequence[Any]:
        name, key = f"{ANSWERS}/{sha256}", repr((RELEASE, *question))
        answers = json.loads(read_derived(self.case, name) or "{}")
        if key not in answers:
            answers[key] = work_out()
            write_derived(self.case, name, json.dumps(answers).encode())
        return answers[key]


def delete_unused_answers(case: Case, hashes: Container[str]) -> None:
    for name in case.names(ANSWERS):
        if name.partition(".")[0] not in hashes:
            case.delete(f"{ANSWERS}/{name}")
