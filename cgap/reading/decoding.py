"""Decode the window of a photo, whatever its format."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile

from cgap.errors import CgapError, Unreadable
from cgap.reading.jpeg import keep_rows
from cgap.reading.window import SIDES, Box, centre_box

MAX_PIXELS = 300_000_000
MAX_BYTES = 2 << 30
SIGNATURE_BYTES = 16
SIGNATURES = {
    ("JPEG",): rb"\xff\xd8\xff",
    ("PNG",): rb"\x89PNG",
    ("TIFF",): rb"II[*+]\x00|MM\x00[*+]",
    ("WEBP",): rb"RIFF....WEBP",
    ("BMP",): rb"BM.{12}[\x0c-\x7c]\x00",
    ("AVIF", "HEIF"): rb"....ftyp(avi[fs]|he[iv][cxms]|m[is]f1)",
}
UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow's own limit lies below a 200 MP phone photo.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# Damaged metadata does not matter here, and a bad file gets a row, not a warning.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


@dataclass(frozen=True)
class Window:
    """A square of pixels as stored, ignoring any orientation tag."""

    planes: np.ndarray  # (3, side, side) uint8
    box: Box
    width: int
    height: int
    exif_model: str = ""


def check_readable(head: bytes, size: int) -> tuple[str, ...]:
    """The formats that a file with these first bytes may have, or why it cannot be read."""
    if size == 0:
        raise Unreadable("the file is empty")
    for formats, signature in SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            if size > MAX_BYTES:
                raise Unreadable(f"too large: {size:,} bytes, and the limit is {MAX_BYTES:,}")
            return formats
    raise Unreadable("not a JPEG, HEIC, PNG, TIFF, WebP, AVIF or BMP picture")


def read_window(
    data: bytes,
    *,
    mode: Literal["YCbCr", "RGB"] = "YCbCr",
    largest: int = SIDES[-1],
    align: int = 1,
) -> Window:
    """Decode the central window. Raises `Unreadable` or `NotAssessable`."""
    with _opened(data) as (image, exif_model):
        width, height = image.size
        box = centre_box(width, height, largest=largest, align=align)
        first_row = 0
        if image.format in ("JPEG", "MPO"):
            rows, first_row = keep_rows(data, box.top, box.bottom)
            image = open_image(rows, ("JPEG",))
            image.draft(mode, None)
        image = image.crop((box.left, box.top - first_row, box.right, box.bottom - first_row))
        if image.mode != mode:
            image = _eight_bit_rgb(image).convert(mode)
    planes = np.stack([np.asarray(band) for band in image.split()])
    return Window(planes, box, width, height, exif_model)


def read_luma(data: bytes) -> np.ndarray:
    """The whole photo as stored, (height, width) uint8. Raises `Unreadable`."""
    with _opened(data) as (image, _):
        image.draft("L", None)
        return np.asarray(image if image.mode == "L" else _eight_bit_rgb(image).convert("L"))


@contextmanager
def _opened(data: bytes) -> Iterator[tuple[Image.Image, str]]:
    """The image and its EXIF model. Whatever fails inside the block becomes `Unreadable`."""
    formats = check_readable(data[:SIGNATURE_BYTES], len(data))
    try:
        image: Image.Image = open_image(data, formats)
        exif_model = read_exif_model(image)
        if (orientation := _orientation_applied_on_load(image)) in UNDO_ORIENTATION:
            image = image.transpose(UNDO_ORIENTATION[orientation])
        yield image, exif_model
    except CgapError:
        raise
    except Image.DecompressionBombError as error:
        raise Unreadable(f"too large: the limit is {MAX_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise Unreadable(f"damaged or unsupported {' or '.join(formats)} header") from error
    except Exception as error:  # decoders raise every kind of error on damaged files
        raise Unreadable(f"damaged or cut short: {' '.join(str(error).split())}") from error


def open_image(data: bytes, formats: tuple[str, ...]) -> ImageFile.ImageFile:
    image = Image.open(io.BytesIO(data), formats=formats)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def read_exif_model(image: Image.Image) -> str:
    try:
        model = image.getexif().get(ExifTags.Base.Model, "")
    except Exception:  # damaged metadata says nothing about the pixels
        return ""
    return "".join(filter(str.isprintable, str(model))).strip()[:64]


def _orientation_applied_on_load(image: Image.Image) -> int:
    if image.format == "TIFF":
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return image.info.get("original_orientation") or 1


def _eight_bit_rgb(image: Image.Image) -> Image.Image:
    # Pillow's `convert` would clip deep grey pictures to white.
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = 1 if image.mode == "F" else 65535
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    return image.convert("RGB")
