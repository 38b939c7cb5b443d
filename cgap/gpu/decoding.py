"""Decode plain JPEGs with nvJPEG, to the pictures that the CPU's reader gives.

Whatever is unusual, damaged or in doubt is declined, and left to that reader.
"""

import io
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import simplejpeg
import torch
from PIL import Image, JpegImagePlugin
from torch import Tensor

from cgap.reading.decoding import SIGNATURE_BYTES, check_readable, read_luma
from cgap.reading.exif import Exif, read_exif
from cgap.reading.formats import JPEG
from cgap.reading.jpeg import keep_rows
from cgap.reading.jpeg_decoding import _halved_planes, _planes
from cgap.reading.jpeg_repair import without_metadata, zeroed_sector
from cgap.reading.picture import Picture
from cgap.reading.pillow import open_image
from cgap.reading.window import SAMPLE_SIDE, Window, sample_box

# Luma pixels per chroma sample, (across, down), in the order of Pillow's `subsampling`.
SAMPLINGS = ((1, 1), (2, 1), (2, 2))
# nvJPEG's own buffers grow with the frame, and it keeps them.
MOST_PIXELS = 64_000_000
# In grey levels, on average. Inverse transforms may round differently.
MOST_DIFFERENCE = 0.25

# JPEGs to (1, height, width) uint8 luma. Raises RuntimeError if it refuses any of them.
DecodeLuma = Callable[[Sequence[bytes]], list[Tensor]]


class PlainJpeg(NamedTuple):
    data: bytes  # without its metadata
    sample: Window
    exif: Exif


def nvjpeg(streams: Sequence[bytes], *, device: str) -> list[Tensor]:
    from torchvision.io import ImageReadMode, decode_jpeg

    encoded = [torch.frombuffer(bytearray(stream), dtype=torch.uint8) for stream in streams]
    # nvJPEG writes on a stream of its own, into memory that earlier work may still be using.
    torch.cuda.synchronize(device)
    planes = decode_jpeg(encoded, mode=ImageReadMode.GRAY, device=device)
    torch.cuda.synchronize(device)
    return planes


class Decoder:
    """Takes only the samplings on which `decode_luma` agrees with the CPU in a trial."""

    def __init__(self, decode_luma: DecodeLuma) -> None:
        self._decode_luma = decode_luma
        self.samplings = [one for n, one in enumerate(SAMPLINGS) if self._agrees(trial_jpeg(n))]

    def plan(self, data: bytes) -> PlainJpeg | None:
        """For a sound, baseline, YCbCr JPEG; None for any other file."""
        try:
            if check_readable(data[:SIGNATURE_BYTES], len(data)) != JPEG:
                return None
            jpeg = without_metadata(data)
            image = open_image(jpeg.data, JPEG)
            if not self._takes(image) or zeroed_sector(jpeg):
                return None
            # nvJPEG is silent about a damaged scan. libjpeg's smallest decode reads all of it.
            simplejpeg.decode_jpeg(jpeg.data, "GRAY", min_height=1, min_width=1, strict=True)
            exif = read_exif(jpeg.exif)
            return PlainJpeg(jpeg.data, _sample(jpeg.data, *image.size, exif.model), exif)
        except Exception:  # the CPU's reader gives the reason
            return None

    def pictures(self, jpegs: Sequence[PlainJpeg]) -> list[Picture | None]:
        """None for each file that the decoder refuses."""
        try:
            planes = self._decode_luma([jpeg.data for jpeg in jpegs]) if jpegs else []
        except torch.OutOfMemoryError:
            raise
        except RuntimeError:
            # One refused file must not change how its neighbours are decoded.
            return [self.pictures([jpeg])[0] for jpeg in jpegs] if len(jpegs) > 1 else [None]
        return [_picture(luma, jpeg) for luma, jpeg in zip(planes, jpegs, strict=True)]

    def _takes(self, image: Image.Image) -> bool:
        assert isinstance(image, JpegImagePlugin.JpegImageFile)
        layouts = [[(1, *sampling), (2, 1, 1), (3, 1, 1)] for sampling in self.samplings]
        return (
            [layer[:3] for layer in image.layer] in layouts
            and image.width * image.height <= MOST_PIXELS
            and "progressive" not in image.info
            and image.info.get("adobe_transform", 1) == 1
        )

    def _agrees(self, data: bytes) -> bool:
        (luma,) = self._decode_luma([data])
        difference = luma[0].cpu().numpy() - read_luma(data).astype(int)
        return np.abs(difference).mean() < MOST_DIFFERENCE


def trial_jpeg(subsampling: int, size: tuple[int, int] = (302, 330)) -> bytes:
    """Faint coloured noise, in a frame that ends inside a block."""
    pixels = np.random.default_rng(0).integers(118, 138, (*size[::-1], 3), dtype=np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=95, subsampling=subsampling)
    return buffer.getvalue()


def _sample(data: bytes, width: int, height: int, exif_model: str) -> Window:
    """The one that `read_jpeg` takes, but for its luma, which comes from the whole frame."""
    box = sample_box(width, height)
    rows, first_row = keep_rows(data, box.top, box.bottom)
    if box.top - first_row > SAMPLE_SIDE:
        box = box._replace(top=0, bottom=box.bottom - box.top)
        rows, first_row = keep_rows(data, box.top, box.bottom)
    planes = _halved_planes(rows, first_row, box)
    if planes is None:
        planes = _planes(rows, first_row, box, "YCbCr")
    return Window(planes, box, width, height, exif_model)


def _picture(decoded: Tensor, jpeg: PlainJpeg) -> Picture:
    sample = jpeg.sample
    luma, (left, top, right, bottom) = decoded[0].contiguous().cpu().numpy(), sample.box
    sample.planes[0] = luma[top:bottom, left:right]
    return Picture(luma, sample, jpeg.exif)
