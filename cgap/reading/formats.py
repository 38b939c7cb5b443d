"""Which files are read, and up to what size."""

import re

from cgap.errors import Unreadable

MAX_PIXELS = 300_000_000
MAX_BYTES = 2 << 30
SIGNATURE_BYTES = 16
JPEG, HEIF, TIFF = ("JPEG",), ("AVIF", "HEIF"), ("TIFF",)
JPEG_XL, RAW = ("JPEG XL",), ("RAW",)
MP4, AVI, MKV = ("MP4", "MOV"), ("AVI",), ("MKV",)
DEMUXERS: dict[tuple[str, ...], str] = {MP4: "mov", AVI: "avi", MKV: "matroska"}
# The first that fits counts.
SIGNATURES = {
    JPEG: rb"\xff\xd8\xff",
    ("PNG",): rb"\x89PNG",
    TIFF: rb"II[*+]\x00|MM\x00[*+]",
    ("WEBP",): rb"RIFF....WEBP",
    ("BMP",): rb"BM.{12}[\x0c-\x7c]\x00",
    HEIF: rb"....ftyp(avi[fs]|he[iv][cxms]|m[is]f1)",
    ("GIF",): rb"GIF8[79]a",
    ("JPEG2000",): rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    JPEG_XL: rb"\0\0\0\x0cJXL |\xff\x0a",
    # Those that are no TIFF: Canon, Fujifilm, Olympus, Panasonic, Minolta, Sigma and Phase One.
    RAW: rb"....ftypcrx |II....HEAPCCDR|FUJIFILM|IIR[OS]\x08|MMOR\0|IIU\0|\0MRM|FOVb|IIII.waR",
    MP4: rb"....ftyp|\0...(moov|mdat|wide|free|skip)",
    AVI: rb"RIFF....AVI ",
    MKV: rb"\x1a\x45\xdf\xa3",
}


def check_readable(head: bytes, size: int) -> tuple[str, ...]:
    """The formats that a file with these first bytes may have, or why it cannot be read."""
    if size == 0:
        raise Unreadable("the file is empty")
    if not (formats := formats_of(head)):
        raise Unreadable(
            "not a JPEG, HEIC, PNG, TIFF, WebP, AVIF, BMP, GIF, JPEG XL, JPEG 2000 or RAW picture, "
            "nor a video"
        )
    if size > MAX_BYTES:
        raise Unreadable(f"too large: {size:,} bytes, and the limit is {MAX_BYTES:,}")
    return formats


def formats_of(head: bytes) -> tuple[str, ...]:
    """Empty for a file that is no picture."""
    for formats, signature in SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return formats
    return ()


def is_clip(head: bytes) -> bool:
    return formats_of(head) in DEMUXERS


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_many_pixels()


def too_many_pixels() -> Unreadable:
    return Unreadable(f"too large: the limit is {MAX_PIXELS:,} pixels")
