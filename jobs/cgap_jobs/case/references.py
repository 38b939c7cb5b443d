"""The case's own copies of its reference photos."""

import hashlib

from cgap.errors import CgapError
from cgap_jobs.case.folder import Case

REFERENCES = "references"


def read_reference(case: Case, sha256: str) -> bytes:
    data = case.read(f"{REFERENCES}/{sha256}").to_pybytes()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise CgapError(f"{case.path(REFERENCES)}/{sha256} is damaged; run `cgap triage` again")
    return data


def keep_reference(case: Case, sha256: str, data: bytes) -> None:
    """The whole file outlives any change of method."""
    try:
        read_reference(case, sha256)
    except CgapError:
        case.write(f"{REFERENCES}/{sha256}", data)
