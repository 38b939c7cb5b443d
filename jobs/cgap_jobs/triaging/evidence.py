"""Read a photo again, after it was measured."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO, TypeVar

from cgap.errors import CgapError, Unreadable
from cgap.verdicts.findings import Finding
from cgap_jobs.execution.isolation import Stopped, isolated
from cgap_jobs.storage.archives import open_file
from cgap_jobs.storage.hashing import digests
from cgap_jobs.triaging.pool import decoding_seconds

Decoded = TypeVar("Decoded")


class ChangedEvidence(CgapError):
    """The file is gone, or is no longer the one that was measured."""


def read_evidence(path: str, sha256: str) -> bytes:
    """The file's bytes, if they still have this hash."""
    try:
        with open_file(path) as stream:
            data = stream.read()
    except OSError as error:
        raise ChangedEvidence(f"cannot read {path} again: {error.strerror or error}") from error
    if hashlib.sha256(data).hexdigest() != sha256:
        raise ChangedEvidence(f"{path} has changed since it was measured; run `cgap triage` again")
    return data


def decode_apart(read: Callable[..., Decoded], data: bytes, **options: Any) -> Decoded:
    """Another way of reading a file may crash a decoder, though measuring it did not."""
    try:
        return isolated(partial(read, data, **options), seconds=decoding_seconds(len(data)))
    except Stopped as ending:
        raise Unreadable(f"the decoder {ending}") from ending


def is_within_reach(path: str) -> bool:
    try:
        open_file(path).close()
    except OSError:
        return False
    return True


def with_legacy_hashes(finding: Finding, opened: BinaryIO | None = None) -> Finding:
    """With MD5 and SHA-1, by which other forensic tools know a file."""
    try:
        sha256, md5, sha1 = digests(finding.path, ("sha256", "md5", "sha1"), opened)
    except OSError:
        sha256 = None
    if sha256 == finding.sha256:
        return replace(finding, md5=md5, sha1=sha1)
    note = "no MD5 or SHA-1: the file is gone or has changed since it was measured"
    return with_note(finding, note)


def with_note(finding: Finding, note: str) -> Finding:
    """Once only, however many runs hand the finding on."""
    parts = [finding.reason] if note in finding.reason else [finding.reason, note]
    return replace(finding, reason="; ".join(filter(None, parts)))
