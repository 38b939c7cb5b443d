"""Tell the files that hold other files."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from typing import IO, Any

from cgap.reading.documents import MAIL, MAILBOX, PDF
from cgap.reading.formats import formats_of

ZIP, TAR = "zip", "tar"
HEAD_BYTES = 1024
ARCHIVE_NAME = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
PICTURE_NAME = re.compile(
    r"\.(jpe?g|hei[cf]|avif|png|tiff?|webp|bmp|gif|jxl|jp2|dng|nef|cr[23w]|arw|raf|orf|rw2"
    r"|mp4|mov|3gp|avi|mkv)$",
    re.IGNORECASE,
)
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# At the start of the file, in this order.
SIGNATURES = {
    ZIP: re.compile(rb"PK\x03\x04"),
    TAR: re.compile(rb".{257}ustar", re.DOTALL),
    MAILBOX: re.compile(rb"From .*\n[!-9;-~]+:"),
    MAIL: re.compile(
        rb"(\xef\xbb\xbf)?([!-9;-~]+:.*\n([ \t].*\n)*)*?"
        rb"(received|return-path|delivered-to|from|message-id|mime-version|(arc|dkim|x)-[\w-]+):",
        re.IGNORECASE,
    ),
    PDF: re.compile(rb".*?%PDF-\d", re.DOTALL),
}


def container_kind(head: bytes, *, is_expected: bool = False) -> str:
    """Empty for any other file. An archive that `is_expected` gets the benefit of the doubt."""
    if formats_of(head):
        return ""
    if is_expected and head.startswith((b"PK", *DECOMPRESSORS)):
        return ZIP if head.startswith(b"PK") else TAR
    return next((kind for kind, signature in SIGNATURES.items() if signature.match(head)), "")


def is_container(head: bytes, open_file: Callable[[], IO[bytes]], *, is_expected: bool) -> bool:
    """A compressed file is one only if it holds a TAR."""
    if container_kind(head, is_expected=is_expected):
        return True
    for signature, decompress in DECOMPRESSORS.items():
        if head.startswith(signature):
            try:
                with open_file() as stream:
                    return container_kind(decompress(stream).read(HEAD_BYTES)) == TAR
            except (OSError, EOFError, zlib.error, lzma.LZMAError):
                return False
    return False
