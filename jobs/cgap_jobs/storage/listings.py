"""The members of a ZIP or TAR archive."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

from cgap_jobs.storage.spooling import CHUNK

# zipfile unpacks all that it has read of bzip2 or LZMA at once, and a few bytes can be megabytes.
SIP_BYTES = 128


class Member(NamedTuple):
    size: int
    open: Callable[[], Any]
    problem: str


Listing = Iterator[tuple[str, Member]]


class Sipped(io.RawIOBase):
    def __init__(self, member: Any) -> None:
        self._member, member.MIN_READ_SIZE = member, SIP_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._member.read1(min(len(buffer), SIP_BYTES))
        buffer[: len(data)] = data
        return len(data)


def zip_listing(stream: IO[bytes]) -> Listing:
    zipped = zipfile.ZipFile(stream)
    for entry in zipped.infolist():
        if not entry.is_dir():
            problem = "encrypted in its archive" if entry.flag_bits & 1 else ""
            yield entry.filename, Member(entry.file_size, partial(_unzip, zipped, entry), problem)


def _unzip(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    is_bounded = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    return zipped.open(entry) if is_bounded else io.BufferedReader(Sipped(zipped.open(entry)))


def tar_listing(stream: IO[bytes], problem_header: str = "") -> Listing:
    # By default, `tarfile` takes a damaged header for the end of the archive.
    tar, end, skipped = tarfile.TarFile(fileobj=stream, ignore_zeros=True), 0, []
    for item in tar:
        if _holds_data(stream, end, item.offset):
            skipped.append(end)
        end = tar.offset
        if not item.isdir():
            problem = (
                item.pax_headers.get(problem_header, "") if item.isfile() else "not a regular file"
            )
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
