"""What a store can do. Locations are strings with `/` between their parts."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple, Protocol

import pyarrow as pa

from cgap.errors import CgapError

S3_SCHEME = "s3://"
# What `create` calls a file until it is whole.
UNFINISHED = re.compile(r"\.cgap-[0-9a-f]{16}\.partial")


class StoreError(CgapError):
    """The store as a whole failed, which says nothing about any file in it."""


class FileInfo(NamedTuple):
    path: str
    size: int
    version: str  # changes whenever the content may have
    problem: str = ""  # why it cannot be opened, where the listing already shows that


class Store(Protocol):
    def absolute(self, location: str) -> str: ...

    def resolved(self, location: str) -> str:
        """Absolute, and with every link followed."""

    def is_file(self, location: str) -> bool: ...

    def is_folder(self, location: str) -> bool: ...

    def children(self, location: str) -> list[str]:
        """The names directly in a folder, sorted; none if it does not exist."""

    def walk(self, location: str, *, skip: str = "", confined: bool = False) -> Iterator[FileInfo]:
        """A file, or every file below a folder except those below `skip`.

        If `confined`, a link that leads out of the folder has a `problem`.
        """

    def open(self, location: str) -> BinaryIO:
        """Read-only and seekable. Raises `OSError`."""

    def head(self, location: str, length: int) -> bytes:
        """A file's first bytes, at little cost. Raises `OSError`."""

    def read(
        self, location: str, offset: int = 0, length: int | None = None, *, uncached: bool = False
    ) -> pa.Buffer:
        """Part or all of a case's own file. Raises `OSError`.

        `uncached` says that keeping a part in this machine's file cache would be of no use.
        """

    def create(self, location: str) -> AbstractContextManager[BinaryIO]:
        """A file that appears whole when the block ends without an error, or not at all."""

    def delete(self, location: str) -> None:
        """Remove a file, if it exists."""

    def lock(self, location: str) -> AbstractContextManager[None]:
        """Exclude other writers, or raise `CgapError`. A killed holder does not keep it."""
