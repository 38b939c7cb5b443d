"""Files that spare a later run from decoding a photo again. A damaged one is simply made anew."""

import json
import re
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from isal.isal_zlib import crc32

from cgap.defaults import FILTER_VERSION
from cgap.errors import CgapError
from cgap_jobs.case.folder import Case

ANSWERS = "answers"
NAME = re.compile(r"\w+/[0-9a-f]{32}")
# Another release or filter may answer differently.
RELEASE = f"{version('cgap')}-filter{FILTER_VERSION}"


def read_derived(case: Case, name: str) -> bytes | None:
    if not case.has(name):
        return None
    data = case.read(name)
    checksum, body = data[:4].to_pybytes(), data[min(len(data), 4) :].to_pybytes()
    return body if crc32(body).to_bytes(4) == checksum else None


def write_derived(case: Case, name: str, body: bytes) -> None:
    case.write(name, crc32(body).to_bytes(4) + body)


def delete_derived(case: Case, name: str) -> None:
    """Only if both its name and its checksum show that cgap wrote it."""
    with suppress(CgapError):
        if NAME.match(name) and read_derived(case, name):
            case.delete(name)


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
            delete_derived(case, f"{ANSWERS}/{name}")
