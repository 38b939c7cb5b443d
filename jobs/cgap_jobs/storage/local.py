"""Files on this machine, or on a file system that it mounts."""

import io
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import filelock
import numpy as np
import pyarrow as pa

from cgap.errors import CgapError
from cgap_jobs.storage.interface import FileInfo

# Larger files are mapped, so that processes share their pages and load only what they touch.
MAP_FROM_BYTES = 1 << 24
PAGE_BYTES = 4096


class LocalStore:
    def absolute(self, location: str) -> str:
        return Path(os.path.abspath(location)).as_posix()  # noqa: PTH100  (keeps symlinks' names)

    def resolved(self, location: str) -> str:
        return Path(os.path.realpath(location)).as_posix()

    def is_file(self, location: str) -> bool:
        return Path(location).is_file()

    def is_folder(self, location: str) -> bool:
        return Path(location).is_dir()

    def children(self, location: str) -> list[str]:
        return sorted(os.listdir(location)) if self.is_folder(location) else []  # noqa: PTH208

    def walk(self, location: str, *, skip: str = "", confined: bool = False) -> Iterator[FileInfo]:
        seen = {_identity(Path(skip).stat())} if skip and self.is_folder(skip) else set()
        waiting, root = [location], self.resolved(location)
        while waiting:
            path = waiting.pop()
            try:
                facts = os.lstat(path)  # a Path for each of a million files is slow
                is_link = stat.S_ISLNK(facts.st_mode)
                facts = Path(path).stat() if is_link else facts
                # On a mounted drive, a link may lead into the examiner's own machine.
                if is_link and path != location and stat.S_ISDIR(facts.st_mode):
                    yield FileInfo(path, 0, "", "a link to a folder, which is not followed")
                elif is_link and confined and not Path(self.resolved(path)).is_relative_to(root):
                    yield FileInfo(path, 0, "", "a link out of the pool, which is not followed")
                elif stat.S_ISREG(facts.st_mode):
                    yield FileInfo(path, facts.st_size, f"{facts.st_mtime_ns}-{facts.st_ctime_ns}")
                elif not stat.S_ISDIR(facts.st_mode):
                    yield FileInfo(path, 0, "", "not a regular file")
                elif _identity(facts) not in seen:
                    seen.add(_identity(facts))
                    waiting += [f"{path.rstrip('/')}/{name}" for name in os.listdir(path)]  # noqa: PTH208
            except OSError as error:
                yield FileInfo(path, 0, "", f"cannot be opened: {error.strerror}")

    def open(self, location: str) -> BinaryIO:
        return Path(location).open("rb", buffering=0)

    def head(self, location: str, length: int) -> bytes:
        with io.FileIO(location) as file:
            return file.read(length)

    def read(
        self, location: str, offset: int = 0, length: int | None = None, *, uncached: bool = False
    ) -> pa.Buffer:
        if uncached and length and sys.platform == "linux":
            # Not every file system allows it, and the usual way names any other fault.
            with suppress(OSError):
                if len(data := _read_directly(location, offset, length)) == length:
                    return data
        with Path(location).open("rb") as file:
            if length is None and os.fstat(file.fileno()).st_size > MAP_FROM_BYTES:
                return pa.memory_map(location).read_buffer().slice(offset)
            file.seek(offset)
            return pa.py_buffer(file.read(length))

    @contextmanager
    def create(self, location: str) -> Iterator[BinaryIO]:
        target = Path(location)
        partial = target.with_name(f".cgap-{secrets.token_hex(8)}.partial")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        except OSError as error:
            raise CgapError(f"cannot write {location}: {error.strerror or error}") from error
        finally:
            with suppress(OSError):
                partial.unlink()

    def delete(self, location: str) -> None:
        Path(location).unlink(missing_ok=True)

    @contextmanager
    def lock(self, location: str) -> Iterator[None]:
        try:
            held = filelock.FileLock(location).acquire(blocking=False)
        except filelock.Timeout as error:
            raise CgapError(f"another run is writing to {Path(location).parent}") from error
        except OSError as error:
            raise CgapError(f"cannot write to {Path(location).parent}: {error.strerror}") from error
        with held:
            yield


def _read_directly(location: str, offset: int, length: int) -> pa.Buffer:
    """From the disk into memory, which both must be addressed in whole pages."""
    before = offset % PAGE_BYTES
    size = -(-(before + length) // PAGE_BYTES) * PAGE_BYTES
    spare = np.empty(size + PAGE_BYTES, np.uint8)
    pages = spare[-spare.ctypes.data % PAGE_BYTES :][:size]
    with open(os.open(location, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as file:  # noqa: PTH123
        count = os.preadv(file.fileno(), [pages.data], offset - before)
    return pa.py_buffer(pages[:count][before : before + length])


def _identity(facts: os.stat_result) -> tuple[int, int]:
    return facts.st_dev, facts.st_ino
