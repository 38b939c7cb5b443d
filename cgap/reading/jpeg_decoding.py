"""Decode a JPEG, also a damaged one, and say what is wrong with it."""

import re

import numpy as np
import simplejpeg
from PIL import ImageFile, JpegImagePlugin

from cgap.reading.exif import read_exif, read_exif_model
from cgap.reading.formats import JPEG
from cgap.reading.jpeg import keep_rows
from cgap.reading.jpeg_repair import may_code_as_zeros, sound_part, without_metadata, zeroed_sector
from cgap.reading.picture import Picture
from cgap.reading.pillow import luma_of, open_image, planes_in
from cgap.reading.window import SAMPLE_SIDE, Box, Window, centre_box, sample_box

# Some cameras pad their scans with a few bytes, which libjpeg also calls corrupt.
CORRUPT = re.compile(r"Corrupt JPEG data: (?!\d{1,2} extraneous)")
CHROMA_420 = 2
DAMAGED = "the file is damaged: part of the picture is wrong or displaced"


def read_jpeg(data: bytes) -> Picture:
    jpeg = without_metadata(data)
    width, height = open_image(jpeg.data, JPEG).size
    box, zeros_at = sample_box(width, height), zeroed_sector(jpeg)
    try:
        data = jpeg.data
        note = DAMAGED if zeros_at and not may_code_as_zeros(jpeg, zeros_at) else ""
        luma = simplejpeg.decode_jpeg(data, colorspace="GRAY", strict=True)[..., 0]
    except ValueError as complaint:
        data, has_end = sound_part(jpeg)
        try:
            luma = _luma_despite_warnings(data)
        except OSError:  # the zeros may have hit the header of a later scan
            data, _ = sound_part(jpeg._replace(data=data[: zeros_at or None]))
            luma = _luma_despite_warnings(data)
        corrupt = CORRUPT.search(str(complaint)) or zeros_at
        note = _cut_short(luma) if not has_end else DAMAGED if corrupt else ""
    rows, first_row = keep_rows(data, box.top, box.bottom)
    # Without restart markers, reaching the centre would take half of a second decode.
    if note or box.top - first_row > SAMPLE_SIDE:
        box = box._replace(top=0, bottom=box.bottom - box.top)
        rows, first_row = keep_rows(data, box.top, box.bottom)
    exif = read_exif(jpeg.exif)
    planes = _halved_planes(rows, first_row, box)
    if planes is None:
        planes = _planes(rows, first_row, box, "YCbCr")
    planes[0] = luma[box.top : box.bottom, box.left : box.right]
    return Picture(luma, Window(planes, box, width, height, exif.model), exif, note)


def read_jpeg_window(data: bytes, mode: str, largest: int, align: int) -> Window:
    jpeg = without_metadata(data)
    width, height = open_image(jpeg.data, JPEG).size
    box = centre_box(width, height, largest=largest, align=align)
    try:
        planes = _planes(*keep_rows(jpeg.data, box.top, box.bottom), box, mode)
    except OSError:
        planes = _planes(*keep_rows(sound_part(jpeg)[0], box.top, box.bottom), box, mode)
    return Window(planes, box, width, height, read_exif_model(jpeg.exif))


def _open(data: bytes) -> ImageFile.ImageFile:
    image = open_image(data, JPEG)
    # The arithmetic decoder cannot wait for more input.
    image.decodermaxblock = len(data)
    return image


def _planes(rows: bytes, first_row: int, box: Box, mode: str) -> np.ndarray:
    box = box._replace(top=box.top - first_row, bottom=box.bottom - first_row)
    image = _open(rows)
    image.draft(mode, None)
    try:
        return planes_in(image, box, mode)
    except OSError:  # libjpeg makes no YCbCr from a JPEG that is coded in RGB
        return planes_in(_open(rows), box, mode)


def _halved_planes(rows: bytes, first_row: int, box: Box) -> np.ndarray | None:
    """For 4:2:0 alone, where a decode at half the size still gives chroma exactly as coded."""
    image = _open(rows)
    if JpegImagePlugin.get_sampling(image) != CHROMA_420 or image.info.get("adobe_transform") == 0:
        return None
    image.draft("YCbCr", (image.width // 2, image.height // 2))
    corners = box.left, box.top - first_row, box.right, box.bottom - first_row
    half = Box(*(position // 2 for position in corners))
    return planes_in(image, half, "YCbCr").repeat(2, axis=2).repeat(2, axis=1)


def _luma_despite_warnings(data: bytes) -> np.ndarray:
    image = _open(data)
    image.draft("L", None)
    return luma_of(image)


def _cut_short(luma: np.ndarray) -> str:
    # libjpeg leaves the blocks for which it has no data at middle grey.
    present = np.flatnonzero((luma != 128).any(axis=1))
    missing = len(luma) - (int(present[-1]) + 1 if len(present) else 0)
    if missing:
        return f"the file is cut short: the last {missing:,} of {len(luma):,} rows are missing"
    return "the file is cut short: its end marker is missing, and perhaps some detail"
