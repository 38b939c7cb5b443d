"""Files inside ZIP and TAR archives, named as `photos.zip!/2026/a.jpg`.

Nothing is unpacked under its own name, so a member's name can lead nowhere. What cannot be read
at random (a compressed TAR, or an archive in an archive) goes to a nameless temporary file.
"""

import bz2
import errno
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from tempfile import SpooledTemporaryFile
from threading import Lock, RLock
from typing import IO, Any, BinaryIO, NamedTuple, cast

from cgap.errors import CgapError
from cgap_jobs.storage import FileInfo, store_for

SEPARATOR = "!/"
ARCHIVE_NAME = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
DEEPEST = 3
MOST_MEMBERS = 2_000_000
# Photos hardly compress, so an archive that grows more than this is no photo collection.
MOST_GROWTH, SPARE_BYTES = 20, 1 << 30
IN_MEMORY_BYTES = 1 << 26
CHUNK = 1 << 20
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError)

_opening = RLock()


class Member(NamedTuple):
    size: int
    open: Callable[[], IO[bytes] | None]
    problem: str


class Archive:
    """`problem` says why `members` is not all of it."""

    def __init__(self, stream: IO[bytes], allowance: int) -> None:
        self.members: dict[str, Member] = {}
        self.problem, self.allowance, self.unpacked = "", allowance, 0
        self._lock = Lock()
        names: Counter[str] = Counter()
        try:
            with _as_os_error():
                for name, member in _listing(stream, allowance):
                    self.unpacked += member.size
                    if self.unpacked > allowance or len(self.members) == MOST_MEMBERS:
                        self.members.clear()
                        raise _too_large(allowance)
                    names[name] += 1
                    self.members[name if names[name] == 1 else f"{name};{names[name]}"] = member
        except OSError as error:
            self.problem = error.strerror or str(error)

    def copy(self, name: str) -> BinaryIO:
        member = self.members[name]
        with self._lock, _as_os_error():
            return _spool(cast(IO[bytes], member.open()), member.size)


def expand(file: FileInfo, *, named: bool = False) -> Iterator[FileInfo]:
    """The files in an archive, or else the file itself.

    Archives are told by their names, as opening a million files costs too much; one that the user
    `named` is told by its content.
    """
    if not file.problem and (ARCHIVE_NAME.search(file.path) or named) and _is_archive(file.path):
        yield from _walk(file, (file.path,), [_allowance(file.size)])
    else:
        yield file


def open_file(path: str) -> BinaryIO:
    """Like a store's `open`, also for a file inside an archive. Raises `OSError`."""
    for separator in re.finditer(SEPARATOR, path):
        outer = path[: separator.start()]
        if store_for(outer).is_file(outer):
            (file,) = store_for(outer).walk(outer)
            return _open_member(file, (outer,), path[separator.end() :])
    return store_for(path).open(path)


def _is_archive(path: str) -> bool:
    try:
        with open_file(path) as stream:
            head = stream.read(262)
    except OSError:
        return False
    return head.startswith((b"PK", *DECOMPRESSORS)) or head[257:] == b"ustar"


def _walk(outer: FileInfo, chain: tuple[str, ...], allowance: list[int]) -> Iterator[FileInfo]:
    """`allowance` holds the bytes that this archive and all others in `outer` may still add."""
    path = SEPARATOR.join(chain)
    try:
        if len(chain) > DEEPEST:
            raise OSError(errno.EFBIG, f"archives are opened only {DEEPEST} deep")
        archive = _archive(outer, chain)
        allowance[0] -= archive.unpacked * bool(archive.members)
        if allowance[0] < 0:
            raise _too_large(archive.allowance)
    except OSError as error:
        yield FileInfo(path, 0, "", error.strerror or str(error))
        return
    if archive.problem or not archive.members:
        yield FileInfo(path, 0, "", archive.problem or "the archive is empty")
    for name, member in archive.members.items():
        inner = f"{path}{SEPARATOR}{name}"
        if not member.problem and ARCHIVE_NAME.search(name) and _is_archive(inner):
            yield from _walk(outer, (*chain, name), allowance)
        else:
            yield FileInfo(inner, member.size, outer.version, member.problem)


def _open_member(outer: FileInfo, chain: tuple[str, ...], name: str) -> BinaryIO:
    archive = _archive(outer, chain)
    if name in archive.members:
        return archive.copy(name)
    for separator in re.finditer(SEPARATOR, name):
        if name[: separator.start()] in archive.members and len(chain) < DEEPEST:
            return _open_member(outer, (*chain, name[: separator.start()]), name[separator.end() :])
    raise FileNotFoundError(errno.ENOENT, archive.problem or "the archive holds no such file")


def _archive(outer: FileInfo, chain: tuple[str, ...]) -> Archive:
    with _opening:
        return _open_archive(outer, chain)


@lru_cache(maxsize=16)
def _open_archive(outer: FileInfo, chain: tuple[str, ...]) -> Archive:
    """`outer` holds its version, so a changed archive is opened afresh."""
    if len(chain) == 1:
        return Archive(store_for(outer.path).open(outer.path), _allowance(outer.size))
    return Archive(_archive(outer, chain[:-1]).copy(chain[-1]), _allowance(outer.size))


def _listing(stream: IO[bytes], allowance: int) -> Iterator[tuple[str, Member]]:
    head = stream.read(8)
    stream.seek(0)
    if head.startswith(b"PK"):
        zipped = zipfile.ZipFile(stream)
        for entry in zipped.infolist():
            if not entry.is_dir():
                problem = "encrypted in its archive" if entry.flag_bits & 1 else ""
                yield entry.filename, Member(entry.file_size, partial(zipped.open, entry), problem)
        return
    for signature, decompress in DECOMPRESSORS.items():
        if head.startswith(signature):
            stream = _spool(decompress(stream), allowance)
    yield from _tar_listing(stream)


def _tar_listing(stream: IO[bytes]) -> Iterator[tuple[str, Member]]:
    # By default, `tarfile` takes a damaged header for the end of the archive.
    tar, end, skipped = tarfile.TarFile(fileobj=stream, ignore_zeros=True), 0, []
    for item in tar:
        if _holds_data(stream, end, item.offset):
            skipped.append(end)
        end = tar.offset
        if not item.isdir():
            problem = "" if item.isfile() else "not a regular file"
            name = item.name.removeprefix("./")
            yield name, Member(item.size, partial(tar.extractfile, item), problem)
    size = stream.seek(0, io.SEEK_END)
    if _holds_data(stream, end, size):
        skipped.append(end)
    if skipped:
        raise tarfile.ReadError(
            f"files are lost at {len(skipped):,} of its headers, first at byte {skipped[0]:,}"
        )
    if size <= end:
        raise tarfile.ReadError("it has no end marker, so files may be lost")


def _holds_data(stream: IO[bytes], start: int, end: int) -> bool:
    for position in range(start, end, CHUNK):
        stream.seek(position)
        if stream.read(min(CHUNK, end - position)).strip(b"\0"):
            return True
    return False


def _spool(source: IO[bytes], most: int) -> BinaryIO:
    copy = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115  (the caller closes it)
    while chunk := source.read(CHUNK):
        if copy.tell() + len(chunk) > most:
            raise _too_large(most)
        try:
            copy.write(chunk)
            copy.flush()
        except OSError as error:  # no fault of the archive's, so it must not become its row
            with suppress(OSError):
                copy.close()
            raise CgapError(
                f"cannot unpack an archive into the temporary folder: {error.strerror or error}; "
                "free some space, or set TMPDIR"
            ) from error
    copy.seek(0)
    return cast(BinaryIO, copy)


def _allowance(size: int) -> int:
    return MOST_GROWTH * size + SPARE_BYTES


def _too_large(allowance: int) -> OSError:
    limits = f"{allowance:,} bytes or {MOST_MEMBERS:,} files"
    return OSError(errno.EFBIG, f"the archive unpacks to more than its limit of {limits}")


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, NotImplementedError) as error:
        raise OSError(errno.EIO, f"damaged or unsupported archive: {error}") from error
