"""Nameless temporary copies of what cannot be read at random, within the archive limits."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import IO, BinaryIO, cast

from cgap.errors import CgapError

MOST_MEMBERS = 2_000_000
CHUNK = 1 << 20


def spool(source: IO[bytes], most: int, in_memory: int) -> BinaryIO:
    """Raises `OSError` past `most` bytes."""
    copy = cast(BinaryIO, SpooledTemporaryFile(in_memory))  # noqa: SIM115  (the caller closes it)
    while chunk := source.read(CHUNK):
        if copy.tell() + len(chunk) > most:
            raise too_large(most)
        with _needing_space(copy):
            copy.write(chunk)
            copy.flush()
    copy.seek(0)
    return copy


def too_large(allowance: int) -> OSError:
    limits = f"{allowance:,} bytes or {MOST_MEMBERS:,} files"
    return OSError(errno.EFBIG, f"the archive unpacks to more than its limit of {limits}")


@contextmanager
def _needing_space(copy: BinaryIO) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # no fault of the archive's, so it must not become its row
        with suppress(OSError):
            copy.close()
        raise CgapError(
            f"cannot unpack an archive into the temporary folder: {error.strerror or error}; "
            "free some space, or set TMPDIR"
        ) from error
