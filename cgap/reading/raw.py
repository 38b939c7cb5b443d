"""Develop a RAW file through LibRaw: at full size, unturned, not denoised and not sharpened."""

import io
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from cgap.errors import Unreadable
from cgap.reading.exif import Exif, read_exif
from cgap.reading.formats import check_pixels

if TYPE_CHECKING:
    import rawpy

SENSOR_DATA = (32803, 34892)  # as a TIFF's photometric interpretation: colour filter, linear
SRGB_CURVE = (2.4, 12.92)
# Brightening may clip this share of the pixels, which lose their PRNU.
CLIPPED_SHARE = 0.001
CR3_TAGS = b"CMT1"
HEADER_BYTES = 1 << 16
# LibRaw gives an unknown time as the start of 1970.
FIRST_YEAR = 1971


def is_raw_tiff(data: bytes) -> bool:
    """Most RAW formats are TIFFs, whose first picture is a preview, sensor data or missing."""
    tags, names = Image.Exif(), ExifTags.Base
    try:
        tags.load(data)
        is_preview = tags.get(names.NewSubfileType, 0) & 1 or names.ImageWidth not in tags
        return bool(
            names.DNGVersion in tags
            or data[8:11] == b"CR\x02"
            or data[8:12] in (b"IIII", b"MMMM")
            or tags.get(names.PhotometricInterpretation) in SENSOR_DATA
            or (is_preview and names.SubIFDs in tags)
        )
    except Exception:  # the reader of plain TIFFs names the damage
        return False


def develop(data: bytes) -> tuple[Image.Image, Exif]:
    import rawpy

    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(data))
            check_pixels(raw.sizes.raw_width, raw.sizes.raw_height)
            raw.unpack()
            sizes, exif = raw.sizes, _exif(raw, data)
            pixels = raw.postprocess(
                demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG,
                use_camera_wb=True,
                user_flip=0,
                gamma=SRGB_CURVE,
                auto_bright_thr=CLIPPED_SHARE,
            )
        except rawpy.LibRawError as error:
            raise Unreadable(
                "a RAW file that is damaged or that LibRaw cannot develop; no preview is judged"
            ) from error
    pixels = _default_crop(pixels, sizes)
    return Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]), exif


def _default_crop(pixels: np.ndarray, sizes: "rawpy.ImageSizes") -> np.ndarray:
    """The maker's own frame, which the camera's JPEGs have."""
    left, top = sizes.crop_left_margin - sizes.left_margin, sizes.crop_top_margin - sizes.top_margin
    right, bottom = left + sizes.crop_width, top + sizes.crop_height
    is_inside = 0 <= left < right <= sizes.width and 0 <= top < bottom <= sizes.height
    # LibRaw resamples a sensor with oblong or diagonal pixels.
    is_resampled = pixels.shape[:2] != (sizes.height, sizes.width)
    return pixels[top:bottom, left:right] if is_inside and not is_resampled else pixels


def _exif(raw: "rawpy.RawPy", data: bytes) -> Exif:
    # CR3 keeps its tags in a box, and RAF in its preview.
    starts = (data.find(mark, 0, HEADER_BYTES) for mark in (CR3_TAGS, b"Exif\0\0"))
    blocks = [data[at : at + HEADER_BYTES].partition(b"II*\0") for at in starts if at >= 0]
    found = (read_exif(block) for block in (data, *(mark + rest for _, mark, rest in blocks)))
    model, time, _ = next((exif for exif in found if exif.model), Exif())
    taken = raw.other.timestamp
    return Exif(model, time or (taken.isoformat(" ") if taken.year >= FIRST_YEAR else ""))
