"""Decode plain JPEGs with nvJPEG, to the planes that the CPU's decoder gives.

Whatever is unusual, damaged or in doubt is declined, and left to the CPU's decoder.
"""

import io
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, JpegImagePlugin
from torch import Tensor

from cgap.gpu.transfer import to_host
from cgap.reading.decoding import (
    SIGNATURE_BYTES,
    Window,
    check_readable,
    open_image,
    read_exif_model,
    read_window,
)
from cgap.reading.jpeg import RESTART_CYCLE, Frame, keep_rows, parse_frame
from cgap.reading.window import Box, centre_box
from cgap.residuals.traces import TRACE_SIDE

# Luma pixels per chroma sample, (across, down), in the order of Pillow's `subsampling`.
SAMPLINGS = ((1, 1), (2, 1), (2, 2))
MOST_PIXELS = 64_000_000
FIRST_RESTART, END_OF_IMAGE = 0xD0, 0xD9
# nvJPEG gives RGB, from which luma cannot be recovered where a colour clips. The residual bears
# this share of such pixels; the traces, which count rare events, bear none.
MOST_CLIPPED = 0.02
# In grey levels, on average. Inverse transforms may round differently.
MOST_DIFFERENCE = 0.25
TO_YCBCR = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))

# JPEGs to (3, height, width) uint8 pictures. Raises RuntimeError if it refuses any of them.
DecodeRgb = Callable[[Sequence[bytes]], list[Tensor]]


class PlainJpeg(NamedTuple):
    rows: bytes  # a JPEG of the rows that the window needs
    first_row: int
    box: Box
    size: tuple[int, int]
    sampling: tuple[int, int]
    exif_model: str


def plain_jpeg(data: bytes) -> PlainJpeg | None:
    """The plan for decoding a whole, baseline, YCbCr JPEG; None for any other file."""
    frame = parse_frame(data)
    if frame is None or frame.width * frame.height > MOST_PIXELS:
        return None
    try:
        image = open_image(data, check_readable(data[:SIGNATURE_BYTES], len(data)))
        box = centre_box(*image.size)
    except Exception:  # the CPU's decoder gives the reason
        return None
    assert isinstance(image, JpegImagePlugin.JpegImageFile)
    sampling = frame.unit_width // 8, frame.unit_height // 8
    if (
        sampling not in SAMPLINGS
        or [layer[:3] for layer in image.layer] != [(1, *sampling), (2, 1, 1), (3, 1, 1)]
        or "progressive" in image.info
        or image.info.get("adobe_transform", 1) != 1
        or not _one_whole_scan(data, frame)
    ):
        return None
    rows, first_row = keep_rows(data, box.top, box.bottom)
    return PlainJpeg(rows, first_row, box, image.size, sampling, read_exif_model(image))


def nvjpeg(streams: Sequence[bytes], *, device: str) -> list[Tensor]:
    from torchvision.io import ImageReadMode, decode_jpeg

    encoded = [torch.frombuffer(bytearray(stream), dtype=torch.uint8) for stream in streams]
    # nvJPEG writes on a stream of its own, into memory that earlier work may still be using.
    torch.cuda.synchronize(device)
    pictures = decode_jpeg(encoded, mode=ImageReadMode.RGB, device=device)
    torch.cuda.synchronize(device)
    return pictures


class Decoder:
    """Takes only the samplings on which `decode_rgb` agrees with the CPU in a trial."""

    def __init__(self, decode_rgb: DecodeRgb) -> None:
        self._decode_rgb = decode_rgb
        # By sampling: whether chroma comes repeated, where the CPU's decoder interpolates it.
        self.repeats_chroma: dict[tuple[int, int], bool] = {}
        for number, sampling in enumerate(SAMPLINGS):
            data = trial_jpeg(number)
            jpeg, expected = plain_jpeg(data), read_window(data).planes.astype(int)
            assert jpeg
            (picture,) = decode_rgb([jpeg.rows])
            for repeats in (True, False):
                planes = to_host(_planes(picture, jpeg, repeats))
                if np.abs(planes - expected).mean(axis=(1, 2)).max() < MOST_DIFFERENCE:
                    self.repeats_chroma[sampling] = repeats

    def windows(self, jpegs: Sequence[PlainJpeg]) -> list[Window | None]:
        """None for each photo that the CPU has to decode: refused, clipped or ending blank."""
        try:
            pictures = self._decode_rgb([jpeg.rows for jpeg in jpegs])
        except torch.OutOfMemoryError:
            raise
        except RuntimeError:
            # One refused file must not change how its neighbours are decoded.
            return [self.windows([jpeg])[0] for jpeg in jpegs] if len(jpegs) > 1 else [None]
        pairs = list(zip(pictures, jpegs, strict=True))
        planes = [
            to_host(_planes(picture, jpeg, self.repeats_chroma[jpeg.sampling]), wait=False)
            for picture, jpeg in pairs
        ]
        # One wait for the whole batch, as each may last another process's turn on the GPU.
        clipped = to_host(torch.stack([_too_clipped(*pair) for pair in pairs]))
        # The memory is reused, and a later scan that ends early must not show these pixels.
        for picture in pictures:
            picture.zero_()
        return [
            None
            if clips or np.ptp(pixels[0, -1]) == 0
            else Window(pixels, jpeg.box, *jpeg.size, jpeg.exif_model)
            for pixels, clips, jpeg in zip(planes, clipped, jpegs, strict=True)
        ]


def trial_jpeg(subsampling: int) -> bytes:
    """Coloured noise that does not clip, with its window off the chroma grid."""
    pixels = np.random.default_rng(0).integers(88, 168, (330, 302, 3), dtype=np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=95, subsampling=subsampling)
    return buffer.getvalue()


def _one_whole_scan(data: bytes, frame: Frame) -> bool:
    """Whether the scan holds exactly its restart markers, in order, and then the end marker."""
    scan = np.frombuffer(data, np.uint8, offset=frame.scan_at)
    following = scan[1:][scan[:-1] == 0xFF]
    markers = following[(following != 0) & (following != 0xFF)]
    units = -(-frame.width // frame.unit_width) * -(-frame.height // frame.unit_height)
    restarts = max(units - 1, 0) // frame.restart_interval if frame.restart_interval else 0
    expected = np.append(FIRST_RESTART + np.arange(restarts) % RESTART_CYCLE, END_OF_IMAGE)
    return np.array_equal(markers[: len(expected)], expected)


def _too_clipped(picture: Tensor, jpeg: PlainJpeg) -> Tensor:
    left, top, right, bottom = jpeg.box
    area = picture[:, top - jpeg.first_row : bottom - jpeg.first_row, left:right]
    darkest, brightest = area.amin(0), area.amax(0)
    clipped = ((darkest == 0) | (brightest == 255)) & (darkest != brightest)
    start = max(len(clipped) - TRACE_SIDE, 0) // 2
    traced = slice(start, start + TRACE_SIDE)
    return clipped[traced, traced].any() | (clipped.float().mean() > MOST_CLIPPED)


@cache
def _to_ycbcr(device: torch.device) -> Tensor:
    return torch.tensor(TO_YCBCR, device=device)[:, :, None, None]


def _planes(picture: Tensor, jpeg: PlainJpeg, repeats_chroma: bool) -> Tensor:
    """(3, side, side) uint8. Rounding undoes the conversion to RGB, unless a colour clipped."""
    left, top, right, bottom = jpeg.box
    top, bottom = top - jpeg.first_row, bottom - jpeg.first_row
    # A margin of one pixel reaches the neighbouring chroma sample.
    rows = torch.arange(top - 1, bottom + 1, device=picture.device).clamp(0, picture.shape[1] - 1)
    columns = torch.arange(left - 1, right + 1, device=picture.device).clamp(0, jpeg.size[0] - 1)
    rgb = picture[:, rows[:, None], columns].float()
    planes = (_to_ycbcr(rgb.device) * rgb).sum(1).round()
    chroma = planes[1:]
    chroma += 128
    if repeats_chroma and jpeg.sampling != (1, 1):
        # On repeated samples, libjpeg's triangle filter is (1, 2, 1) / 4.
        for axis in (2, 1)[: jpeg.sampling[1]]:
            chroma = (chroma.roll(1, axis) + 2 * chroma + chroma.roll(-1, axis)) / 4
        # It rounds halves up and down in turn.
        rounds_up = (columns + jpeg.sampling[1]) % 2 == 0
        planes[1:] = (chroma + torch.where(rounds_up, 8 / 16, 7 / 16)).floor()
    return planes[:, 1:-1, 1:-1].clamp(0, 255).byte()
