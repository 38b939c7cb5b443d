"""JPEG XL through libjxl, which does not tell a picture's size before it decodes it."""

import imagecodecs
import numpy as np
from PIL import Image

from cgap.reading.exif import Exif, read_exif
from cgap.reading.formats import check_pixels
from cgap.reading.heif_boxes import boxes

CODESTREAM = b"\xff\x0a"
# ISO/IEC 18181-1, SizeHeader.
SIDE_BITS = (9, 13, 18, 30)
RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
MOST_EXIF_BYTES = 1 << 20


def open_jpeg_xl(data: bytes) -> tuple[Image.Image, Exif]:
    """The first frame as stored."""
    parts = {b"jxlc": data} if data.startswith(CODESTREAM) else _parts(data)
    check_pixels(*_size(parts.get(b"jxlc") or parts.get(b"jxlp", b"")[4:]))
    pixels = np.atleast_3d(imagecodecs.jpegxl_decode(data, 0, keeporientation=True, numthreads=1))
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    if pixels.dtype != np.uint8:
        white = 65535 if pixels.dtype == np.uint16 else 1
        pixels = (np.nan_to_num(pixels) * np.float32(255 / white)).round().clip(0, 255)
    return Image.fromarray(pixels.astype(np.uint8, copy=False)), _exif(parts)


def _parts(data: bytes) -> dict[bytes, bytes]:
    """The first box of each kind. A compressed one is named for what it holds."""
    parts: dict[bytes, bytes] = {}
    for kind, content in boxes(data):
        parts.setdefault(kind + content[:4] if kind == b"brob" else kind, content)
    return parts


def _size(codestream: bytes) -> tuple[int, int]:
    bits = int.from_bytes(codestream[2:12], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take(SIDE_BITS[take(2)]) + 1

    is_small = take(1)
    height = side()
    if ratio := take(3):
        across, down = RATIOS[ratio - 1]
        return height * across // down, height
    return side(), height


def _exif(parts: dict[bytes, bytes]) -> Exif:
    content = parts.get(b"Exif", b"")
    if packed := parts.get(b"brobExif"):
        try:
            content = bytes(imagecodecs.brotli_decode(packed[4:], out=MOST_EXIF_BYTES))
        except imagecodecs.BrotliError:
            return Exif()
    return read_exif(content[4 + int.from_bytes(content[:4]) :])
