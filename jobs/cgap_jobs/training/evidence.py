"""Read a photo again, after its triage."""

import hashlib

from cgap.errors import CgapError
from cgap_jobs.storage import store_for


class ChangedEvidence(CgapError):
    """The file is gone, or is no longer the one that was measured."""


def read_evidence(path: str, sha256: str) -> bytes:
    """The file's bytes, if they still have this hash."""
    try:
        with store_for(path).open(path) as stream:
            data = stream.read()
    except OSError as error:
        raise ChangedEvidence(f"cannot read {path} again: {error.strerror or error}") from error
    if hashlib.sha256(data).hexdigest() != sha256:
        raise ChangedEvidence(f"{path} has changed since it was measured; run `cgap triage` again")
    return data
