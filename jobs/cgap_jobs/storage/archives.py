"""Files inside archives, documents and mail, named as `photos.zip!/2026/a.jpg`.

Nothing is unpacked under its own name, so a member's name can lead nowhere. What cannot be read
at random (a compressed TAR, a PDF, mail, or an archive in an archive) goes to a nameless
temporary file.
"""

import errno
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from threading import Lock, RLock
from typing import IO, BinaryIO, NamedTuple

from cgap.reading.documents import PROBLEM
from cgap.reading.formats import formats_of
from cgap_jobs.storage import FileInfo, store_for
from cgap_jobs.storage.containers import (
    ARCHIVE_NAME,
    DECOMPRESSORS,
    HEAD_BYTES,
    PICTURE_NAME,
    TAR,
    ZIP,
    container_kind,
    is_container,
)
from cgap_jobs.storage.documents import as_tar
from cgap_jobs.storage.interface import S3_SCHEME
from cgap_jobs.storage.listings import Listing, Member, tar_listing, zip_listing
from cgap_jobs.storage.spooling import MOST_MEMBERS, spool, too_large

SEPARATOR = "!/"
DEEPEST = 3
# Photos hardly compress, so an archive that grows more than this is no photo collection.
MOST_GROWTH, SPARE_BYTES = 20, 1 << 30
IN_MEMORY_BYTES = 1 << 26
# By these, a ZIP is an Office or OpenDocument file.
DOCUMENT_MEMBERS = {"[Content_Types].xml", "mimetype"}
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError)

Chain = tuple[str, ...]  # the outermost file's path, then each member's name

_opening = RLock()


class Entry(NamedTuple):
    file: FileInfo
    open: Callable[[], BinaryIO]


@dataclass
class Budget:
    """The bytes that all archives in one file may unpack to."""

    limit: int
    spent: int = 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > self.limit:
            raise too_large(self.limit)


class Archive:
    """`problem` says why `members` is not all of it."""

    def __init__(self, stream: IO[bytes], allowance: int) -> None:
        self.members: dict[str, Member] = {}
        self.problem, self.unpacked = "", 0
        self._lock = Lock()
        names: Counter[str] = Counter()
        kind = ""
        try:
            with _as_os_error():
                kind = container_kind(stream.read(HEAD_BYTES), is_expected=True)
                stream.seek(0)
                for name, member in _listing(stream, kind, allowance):
                    self.unpacked += member.size
                    if self.unpacked > allowance or len(self.members) == MOST_MEMBERS:
                        self.members.clear()
                        raise too_large(allowance)
                    names[name] += 1
                    self.members[name if names[name] == 1 else f"{name};{names[name]}"] = member
        except OSError as error:
            self.problem = error.strerror or str(error)
        is_office_file = kind == ZIP and not DOCUMENT_MEMBERS.isdisjoint(self.members)
        self.is_document = is_office_file or kind not in (ZIP, TAR)

    def copy(self, name: str) -> BinaryIO:
        member = self.members[name]
        if member.problem:
            raise OSError(errno.EIO, member.problem)
        with self._lock, _as_os_error():
            return spool(member.open(), member.size, IN_MEMORY_BYTES)

    def head(self, name: str) -> bytes | None:
        """None for a damaged member."""
        try:
            with self._lock, _as_os_error():
                return self.members[name].open().read(HEAD_BYTES)
        except OSError:
            return None


def expand(file: FileInfo, *, named: bool = False) -> Iterator[FileInfo]:
    """The files in a container, or else the file itself. `named` says that the user named it."""
    if file.problem or not file.size or (is_taken_by_name(file.path) and not named):
        return iter([file])
    store = store_for(file.path)
    try:
        head = store.head(file.path, HEAD_BYTES)
    except OSError:
        return iter([file])
    outer = Entry(file, partial(store.open, file.path))
    return (entry.file for entry in _entries(outer, head, partial(_archive, file), named))


def expand_bytes(data: bytes, name: str) -> Iterator[Entry]:
    """Like `expand`, for a file in memory."""

    @lru_cache(maxsize=2 * DEEPEST)
    def archive(chain: Chain) -> Archive:
        stream = archive(chain[:-1]).copy(chain[-1]) if chain[1:] else io.BytesIO(data)
        return Archive(stream, _allowance(len(data)))

    outer = Entry(FileInfo(name, len(data), ""), partial(io.BytesIO, data))
    try:
        yield from _entries(outer, data[:HEAD_BYTES], archive, named=True)
    finally:
        archive.cache_clear()


def is_taken_by_name(path: str) -> bool:
    """In a bucket, looking into each picture while listing would cost a request for each."""
    return path.startswith(S3_SCHEME) and bool(PICTURE_NAME.search(path))


def open_file(path: str) -> BinaryIO:
    """Like a store's `open`, also for a file inside a container. Raises `OSError`."""
    for separator in re.finditer(SEPARATOR, path):
        outer = path[: separator.start()]
        if store_for(outer).is_file(outer):
            (file,) = store_for(outer).walk(outer)
            return _open_member(file, (outer,), path[separator.end() :])
    return store_for(path).open(path)


def _entries(
    outer: Entry, head: bytes, archive_at: Callable[[Chain], Archive], named: bool
) -> Iterator[Entry]:
    path = outer.file.path
    if is_container(head, outer.open, is_expected=named or bool(ARCHIVE_NAME.search(path))):
        return _walk(outer, (path,), archive_at, Budget(_allowance(outer.file.size)))
    return iter([outer])


def _walk(
    own: Entry, chain: Chain, archive_at: Callable[[Chain], Archive], budget: Budget
) -> Iterator[Entry]:
    try:
        if len(chain) > DEEPEST:
            raise OSError(errno.EFBIG, f"archives are opened only {DEEPEST} deep")
        budget.spend(0)  # once it is spent, nothing more is opened
        archive = archive_at(chain)
        budget.spend(archive.unpacked * bool(archive.members))
    except OSError as error:
        yield _with_problem(own, error.strerror or str(error))
        return
    if archive.problem or not (archive.members or archive.is_document):
        yield _with_problem(own, archive.problem or "the archive is empty")
    has_row = bool(archive.problem) or not archive.is_document
    for name, member in archive.members.items():
        path = f"{own.file.path}{SEPARATOR}{name}"
        file = FileInfo(path, member.size, own.file.version, member.problem)
        entry = Entry(file, partial(archive.copy, name))
        head = None if member.problem or is_taken_by_name(path) else archive.head(name)
        if head and is_container(head, entry.open, is_expected=bool(ARCHIVE_NAME.search(name))):
            yield from _walk(entry, (*chain, name), archive_at, budget)
        elif (
            not archive.is_document or head is None or formats_of(head) or PICTURE_NAME.search(name)
        ):
            yield entry
        else:
            continue
        has_row = True
    if not has_row:
        yield own


def _with_problem(entry: Entry, problem: str) -> Entry:
    return entry._replace(file=entry.file._replace(problem=problem))


def _open_member(outer: FileInfo, chain: Chain, name: str) -> BinaryIO:
    archive = _archive(outer, chain)
    if name in archive.members:
        return archive.copy(name)
    for separator in re.finditer(SEPARATOR, name):
        if name[: separator.start()] in archive.members and len(chain) < DEEPEST:
            return _open_member(outer, (*chain, name[: separator.start()]), name[separator.end() :])
    raise FileNotFoundError(errno.ENOENT, archive.problem or "the archive holds no such file")


def _archive(outer: FileInfo, chain: Chain) -> Archive:
    with _opening:
        return _open_archive(outer, chain)


@lru_cache(maxsize=16)
def _open_archive(outer: FileInfo, chain: Chain) -> Archive:
    """`outer` holds its version, so a changed archive is opened afresh."""
    if len(chain) == 1:
        return Archive(store_for(outer.path).open(outer.path), _allowance(outer.size))
    return Archive(_archive(outer, chain[:-1]).copy(chain[-1]), _allowance(outer.size))


def _listing(stream: IO[bytes], kind: str, allowance: int) -> Listing:
    if kind == ZIP:
        return zip_listing(stream)
    if kind != TAR:
        tar = as_tar(stream, kind, allowance)
        return tar_listing(tar, PROBLEM) if tar else iter(())
    head = stream.read(8)
    stream.seek(0)
    for signature, decompress in DECOMPRESSORS.items():
        if head.startswith(signature):
            stream = spool(decompress(stream), allowance, IN_MEMORY_BYTES)
    return tar_listing(stream)


def _allowance(size: int) -> int:
    return MOST_GROWTH * size + SPARE_BYTES


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, NotImplementedError) as error:
        raise OSError(errno.EIO, f"damaged or unsupported archive: {error}") from error
