"""Decode a photo, whatever its format."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, Literal

import av
import numpy as np
from PIL import Image

from cgap.errors import CgapError, Unreadable
from cgap.reading.exif import Exif, read_exif_model
from cgap.reading.formats import (
    DEMUXERS,
    HEIF,
    JPEG,
    JPEG_XL,
    RAW,
    SIGNATURE_BYTES,
    TIFF,
    check_readable,
    too_many_pixels,
)
from cgap.reading.heic import read_heic
from cgap.reading.jpeg_decoding import read_jpeg, read_jpeg_window
from cgap.reading.picture import Picture
from cgap.reading.pillow import open_as_stored, open_image, picture_of, planes_in
from cgap.reading.raw import develop, is_raw_tiff
from cgap.reading.video import Clip
from cgap.reading.window import SIDES, Window, centre_box

__all__ = [
    "SIGNATURE_BYTES",
    "Picture",
    "Window",
    "check_readable",
    "open_clip",
    "open_image",
    "read_exif_model",
    "read_luma",
    "read_picture",
    "read_window",
]


def read_picture(data: bytes) -> Picture:
    """Decode the whole frame; of a clip, the first. Raises `Unreadable` or `NotAssessable`.

    The sample lies at the centre; in a JPEG that is damaged, or tall and without restart
    markers, it lies in the middle of the top rows.
    """
    with _decoding(data) as formats:
        if formats == JPEG:
            return read_jpeg(data)
        return (read_heic(data) if formats == HEIF else None) or picture_of(*_open(data, formats))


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
            image, exif = _open(data, formats)
            return _window_of(image, exif.model, mode, largest, align)
    except Unreadable:
        picture = read_picture(data)
        return _window_of(Image.fromarray(picture.luma), picture.exif.model, mode, largest, align)


@contextmanager
def open_clip(stream: BinaryIO) -> Iterator[Clip]:
    """A clip of any length. Raises `Unreadable`, also for what fails inside the block."""
    head = stream.read(SIGNATURE_BYTES)
    stream.seek(0)
    with _decoding(head) as formats, Clip(stream, DEMUXERS[formats]) as clip:
        yield clip


def _open(data: bytes, formats: tuple[str, ...]) -> tuple[Image.Image, Exif]:
    if formats == RAW or (formats == TIFF and is_raw_tiff(data)):
        return develop(data)
    if formats == JPEG_XL:
        from cgap.reading.jpeg_xl import open_jpeg_xl  # its library is slow to load

        return open_jpeg_xl(data)
    if formats in DEMUXERS:
        with open_clip(io.BytesIO(data)) as clip:
            return clip.first_image(), clip.exif
    return open_as_stored(data, formats)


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
    except av.FFmpegError as error:
        raise Unreadable(f"damaged or cut short: {error.strerror}") from error
    except Image.UnidentifiedImageError as error:
        raise Unreadable(f"damaged or unsupported {' or '.join(formats)} header") from error
    except Exception as error:  # decoders raise every kind of error on damaged files
        raise Unreadable(f"damaged or cut short: {' '.join(str(error).split())}") from error
