"""Read an object in ranges, so that a broken connection repeats only its own range."""

import errno
import io
import time
from typing import Any, NamedTuple

from botocore import exceptions

from cgap_jobs.storage.s3_client import ATTEMPTS, address, client, error_code, explained

# Most photos arrive in one request.
RANGE_BYTES = 1 << 24
BROKEN_BODY = (
    exceptions.IncompleteReadError,
    exceptions.ReadTimeoutError,
    exceptions.ResponseStreamingError,
)


class Range(NamedTuple):
    start: int
    data: bytes
    size: int  # of the whole object
    etag: str


def fetch(location: str, start: int, length: int) -> Range:
    with explained("read", location, one_file=True):
        # boto3 retries a request, but not a body that breaks off.
        for attempt in range(ATTEMPTS - 1):
            try:
                return _request(location, start, length)
            except BROKEN_BODY:
                time.sleep(0.1 * 2**attempt)
        return _request(location, start, length)


def _request(location: str, start: int, length: int) -> Range:
    try:
        reply = client().get_object(
            **address(location), Range=f"bytes={start}-{start + length - 1}"
        )
    except exceptions.ClientError as error:
        if error_code(error) == "InvalidRange":  # it starts past the end
            return Range(start, b"", start, "")
        raise
    data = reply["Body"].read()
    size = int(reply["ContentRange"].rpartition("/")[2]) if "ContentRange" in reply else len(data)
    return Range(start, data, size, reply.get("ETag", ""))


class ObjectReader(io.RawIOBase):
    def __init__(self, location: str, start: int = 0) -> None:
        self._location, self._position = location, start
        self._held = fetch(location, start, RANGE_BYTES)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._held.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "seek before the start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def read(self, size: int | None = -1) -> bytes:
        end = self._held.size
        if size is not None and size >= 0:
            end = min(end, self._position + size)
        parts = []
        while self._position < end:
            if not 0 <= self._position - self._held.start < len(self._held.data):
                following = fetch(self._location, self._position, RANGE_BYTES)
                if following.etag != self._held.etag:
                    raise OSError(errno.EIO, "it changed while it was read")
                self._held = following
            start = self._held.start
            parts.append(self._held.data[self._position - start : end - start])
            self._position += len(parts[-1])
        return b"".join(parts)

    def readall(self) -> bytes:
        return self.read()
