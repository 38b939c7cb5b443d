"""Decode a photo, whatever its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
from PIL import Image

from cgap.errors import CgapError, Unreadable
from cgap.reading.exif import read_exif_model
from cgap.reading.formats import HEIF, JPEG, SIGNATURE_BYTES, check_readable, too_many_pixels
from cgap.reading.heic import read_heic
from cgap.reading.jpeg_decoding import read_jpeg, read_jpeg_window
from cgap.reading.picture import Picture
from cgap.reading.pillow import open_as_stored, open_image, planes_in, read_any
from cgap.reading.window import SIDES, Window, centre_box

__all__ = [
    "SIGNATURE_BYTES",
    "Picture",
    "Window",
    "check_readable",
    "open_image",
    "read_exif_model",
    "read_luma",
    "read_picture",
    "read_window",
]


def read_picture(data: bytes) -> Picture:
    """Decode the whole frame. Raises `Unreadable` or `NotAssessable`.

    The sample lies at the centre; in a JPEG that is damaged, or tall and without restart
    markers, it lies in the middle of the top rows.
    """
    with _decoding(data) as formats:
        if formats == JPEG:
            return read_jpeg(data)
        return (read_heic(data) if formats == HEIF else None) or read_any(data, formats)


def read_luma(data: bytes) -> np.ndarray:
    """The whole photo as stored, (height, width) uint8."""
    return read_picture(data).luma


def read_window(
    data: bytes,
    *,
    mode: Literal["YCbCr", "RGB"] = "YCbCr",
    largest: int = SIDES[-1],
    align: int = 1,
) -> Window:
    """Decode the central window. Raises `Unreadable` or `NotAssessable`.

    A damaged file of which only `read_picture` can make sense gives a grey one.
    """
    try:
        with _decoding(data) as formats:
            if formats == JPEG:
                return read_jpeg_window(data, mode, largest, align)
            image, exif = open_as_stored(data, formats)
            return _window_of(image, exif.model, mode, largest, align)
    except Unreadable:
        picture = read_picture(data)
        return _window_of(Image.fromarray(picture.luma), picture.exif_model, mode, largest, align)


def _window_of(image: Image.Image, exif_model: str, mode: str, largest: int, align: int) -> Window:
    box = centre_box(*image.size, largest=largest, align=align)
    return Window(planes_in(image, box, mode), box, *image.size, exif_model)


@contextmanager
def _decoding(data: bytes) -> Iterator[tuple[str, ...]]:
    """The formats that the file may have. Whatever fails inside the block becomes `Unreadable`."""
    formats = check_readable(data[:SIGNATURE_BYTES], len(data))
    try:
        yield formats
    except CgapError:
        raise
    except Image.DecompressionBombError as error:
        raise too_many_pixels() from error
    except Image.UnidentifiedImageError as error:
        raise Unreadable(f"damaged or unsupported {' or '.join(formats)} header") from error
    except Exception as error:  # decoders raise every kind of error on damaged files
        raise Unreadable(f"damaged or cut short: {' '.join(str(error).split())}") from error
