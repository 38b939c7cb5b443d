"""Read a photo again, after it was measured."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np

from cgap.errors import CgapError
from cgap.reading.decoding import read_luma
from cgap.verdicts.findings import Finding
from cgap_jobs.execution.isolation import Stopped, isolated
from cgap_jobs.storage.archives import open_file
from cgap_jobs.triaging.pool import STOPPED, decoding_seconds

CHUNK = 1 << 20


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


def decode_whole(data: bytes) -> np.ndarray:
    """For a second look. The rest of a file may crash a decoder that its window did not."""
    try:
        return isolated(partial(read_luma, data), seconds=decoding_seconds(len(data)))
    except Stopped as ending:
        raise CgapError(f"{STOPPED} {ending}") from ending


def digests(path: str, names: Sequence[str], opened: BinaryIO | None = None) -> list[str]:
    """A file of any size, hashed in one pass. Raises `OSError`."""
    hashes = [hashlib.new(name, usedforsecurity=False) for name in names]
    with opened or open_file(path) as stream:
        while chunk := stream.read(CHUNK):
            for one in hashes:
                one.update(chunk)
    return [one.hexdigest() for one in hashes]


def with_legacy_hashes(finding: Finding, opened: BinaryIO | None = None) -> Finding:
    """With MD5 and SHA-1, by which other forensic tools know a file."""
    try:
        sha256, md5, sha1 = digests(finding.path, ("sha256", "md5", "sha1"), opened)
    except OSError:
        sha256 = None
    if sha256 == finding.sha256:
        return replace(finding, md5=md5, sha1=sha1)
    note = "no MD5 or SHA-1: the file is gone or has changed since it was measured"
    return replace(finding, reason="; ".join(filter(None, (finding.reason, note))))
