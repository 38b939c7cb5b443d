"""Objects in S3, or in a server that speaks it. A folder is a prefix that ends in `/`."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

import pyarrow as pa
from boto3.s3.transfer import TransferConfig

from cgap.errors import CgapError
from cgap_jobs.storage.interface import S3_SCHEME, FileInfo
from cgap_jobs.storage.s3_client import address, client, explained
from cgap_jobs.storage.s3_lock import confirm_lock, hold_lock
from cgap_jobs.storage.s3_reading import ObjectReader, fetch

# A shard fits in one request; anything larger waits on disk and goes up in parts.
PART_BYTES = 1 << 25
UPLOADS = TransferConfig(
    multipart_threshold=PART_BYTES, multipart_chunksize=PART_BYTES, max_concurrency=4
)


class S3Store:
    def absolute(self, location: str) -> str:
        if not address(location)["Bucket"]:
            raise CgapError(f"{location} names no bucket")
        return location.rstrip("/")

    def resolved(self, location: str) -> str:
        return self.absolute(location)

    def is_file(self, location: str) -> bool:
        return self._file(location) is not None

    def is_folder(self, location: str) -> bool:
        page = next(_pages(_inside(location), MaxKeys=1))
        return bool(page.get("Contents")) or not address(location)["Key"]

    def children(self, location: str) -> list[str]:
        folder, names = _inside(location), set()
        for page in _pages(folder, Delimiter="/"):
            keys = [entry["Key"] for entry in page.get("Contents", [])]
            keys += [entry["Prefix"] for entry in page.get("CommonPrefixes", [])]
            names |= {key.removeprefix(address(folder)["Key"]).rstrip("/") for key in keys}
        return sorted(names - {""})

    def walk(self, location: str, *, skip: str = "", confined: bool = False) -> Iterator[FileInfo]:
        # Unlike on a disk, one name can be both a file and a folder.
        if itself := self._file(location):
            yield itself
        for file in _files(_inside(location)):
            is_folder_marker = file.path.endswith("/") and not file.size
            if not is_folder_marker and not (skip and file.path.startswith(_inside(skip))):
                yield file

    def open(self, location: str) -> BinaryIO:
        return cast(BinaryIO, ObjectReader(location))

    def head(self, location: str, length: int) -> bytes:
        return fetch(location, 0, length).data

    def read(
        self, location: str, offset: int = 0, length: int | None = None, *, uncached: bool = False
    ) -> pa.Buffer:
        if length is None:
            return pa.py_buffer(ObjectReader(location, offset).read())
        return pa.py_buffer(fetch(location, offset, length).data if length else b"")

    @contextmanager
    def create(self, location: str) -> Iterator[BinaryIO]:
        try:
            with SpooledTemporaryFile(PART_BYTES) as file:
                yield cast(BinaryIO, file)
                is_large = file.seek(0, io.SEEK_END) >= PART_BYTES
                file.seek(0)
                confirm_lock(location)
                with explained("write", location):
                    if is_large:
                        client().upload_fileobj(file, **address(location), Config=UPLOADS)
                    else:
                        client().put_object(**address(location), Body=file.read())
        except OSError as error:
            cause = error.strerror or error
            raise CgapError(f"cannot stage {location} in the temporary folder: {cause}") from error

    def delete(self, location: str) -> None:
        confirm_lock(location)
        with explained("delete", location):
            client().delete_object(**address(location))

    def lock(self, location: str) -> AbstractContextManager[None]:
        return hold_lock(location)

    def _file(self, location: str) -> FileInfo | None:
        if not address(location)["Key"]:
            return None
        try:
            with explained("read", location, one_file=True):
                reply = client().head_object(**address(location))
        except FileNotFoundError:
            return None
        except PermissionError:
            # The reply to HEAD gives no cause, and is the same for a missing object where a
            # policy allows only some prefixes. A listing says more.
            if self.is_folder(location):
                return None
            first = next(_files(location), None)
            return first if first and first.path == location else None
        # Some servers answer for a folder too, with neither size nor ETag of its own.
        if not reply["ContentLength"] and self.is_folder(location):
            return None
        return FileInfo(location, reply["ContentLength"], reply["ETag"])


def _inside(location: str) -> str:
    return f"{location.removesuffix('/')}/"


def _pages(prefix: str, **options: Any) -> Iterator[dict[str, Any]]:
    bucket, key = address(prefix).values()
    with explained("list", prefix):
        pages = client().get_paginator("list_objects_v2")
        yield from pages.paginate(Bucket=bucket, Prefix=key, **options)


def _files(prefix: str) -> Iterator[FileInfo]:
    root = f"{S3_SCHEME}{address(prefix)['Bucket']}"
    for page in _pages(prefix):
        for entry in page.get("Contents", []):
            yield FileInfo(f"{root}/{entry['Key']}", entry["Size"], entry["ETag"])
