"""Which files are read, and up to what size."""

import re

from cgap.errors import Unreadable

MAX_PIXELS = 300_000_000
MAX_BYTES = 2 << 30
SIGNATURE_BYTES = 16
JPEG, HEIF = ("JPEG",), ("AVIF", "HEIF")
SIGNATURES = {
    JPEG: rb"\xff\xd8\xff",
    ("PNG",): rb"\x89PNG",
    ("TIFF",): rb"II[*+]\x00|MM\x00[*+]",
    ("WEBP",): rb"RIFF....WEBP",
    ("BMP",): rb"BM.{12}[\x0c-\x7c]\x00",
    HEIF: rb"....ftyp(avi[fs]|he[iv][cxms]|m[is]f1)",
}


def check_readable(head: bytes, size: int) -> tuple[str, ...]:
    """The formats that a file with these first bytes may have, or why it cannot be read."""
    if size == 0:
        raise Unreadable("the file is empty")
    if not (formats := formats_of(head)):
        raise Unreadable("not a JPEG, HEIC, PNG, TIFF, WebP, AVIF or BMP picture")
    if size > MAX_BYTES:
        raise Unreadable(f"too large: {size:,} bytes, and the limit is {MAX_BYTES:,}")
    return formats


def formats_of(head: bytes) -> tuple[str, ...]:
    """Empty for a file that is no picture."""
    for formats, signature in SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return formats
    return ()


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_many_pixels()


def too_many_pixels() -> Unreadable:
    return Unreadable(f"too large: the limit is {MAX_PIXELS:,} pixels")
