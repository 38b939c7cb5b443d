"""Hash a file wherever it lies."""

import hashlib
from collections.abc import Sequence
from typing import BinaryIO

from cgap_jobs.storage.archives import open_file

CHUNK = 1 << 20


def digests(path: str, names: Sequence[str], opened: BinaryIO | None = None) -> list[str]:
    """A file of any size, hashed in one pass. Raises `OSError`."""
    hashes = [hashlib.new(name, usedforsecurity=False) for name in names]
    with opened or open_file(path) as stream:
        while chunk := stream.read(CHUNK):
            for one in hashes:
                one.update(chunk)
    return [one.hexdigest() for one in hashes]
