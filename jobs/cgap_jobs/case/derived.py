"""Files that spare a later run from decoding a photo again. A damaged one is simply made anew."""

import re
from collections.abc import Container
from contextlib import suppress
from importlib.metadata import version

from isal.isal_zlib import crc32

from cgap.defaults import FILTER_VERSION
from cgap.errors import CgapError
from cgap_jobs.case.folder import Case

ANSWERS = "answers"
EARLIER_FRAMES = "frames"  # of formats before 3
NAME = re.compile(r"\w+/[0-9a-f]{32}")
# Another release or filter may answer differently.
RELEASE = f"{version('cgap')}-filter{FILTER_VERSION}"


def residual_name(sha256: str) -> str:
    """Where a measured reference is cached."""
    return f"{ANSWERS}/{sha256}.{RELEASE}.residual"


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


def delete_unused_derived(case: Case, used: Container[str]) -> None:
    for folder in (ANSWERS, EARLIER_FRAMES):
        for name in (f"{folder}/{name}" for name in case.names(folder)):
            if name not in used:
                delete_derived(case, name)
