"""Where a photo may lie in a camera's frame, and the frame as that photo would show it."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from PIL import Image

from cgap.frames.frame import Frame, Size
from cgap.reading.window import Box
from cgap.residuals.cells import CELL, TURNS
from cgap.residuals.content import SKETCH_STEP

SMALLEST_SCALE, LARGEST_SCALE = 0.15, 4.0


class Placement(NamedTuple):
    """The photo is the frame scaled, cut at (left, top), then turned anticlockwise."""

    turn: int
    scale: tuple[float, float] = (1.0, 1.0)  # across and down
    left: int = 0
    top: int = 0


class View(NamedTuple):
    residual: np.ndarray
    sketch: np.ndarray
    signal: np.ndarray


def upright(size: Size, turn: int) -> Size:
    return size[::-1] if turn % 2 else size


def whole_placements(photo: Size, frame: Size) -> list[Placement]:
    """The turns at which the photo has the frame's shape, to within rounding."""
    placements = []
    for turn in range(TURNS):
        width, height = upright(photo, turn)
        across, down = width / frame[0], height / frame[1]
        if abs(across - down) * min(frame) <= 1 and SMALLEST_SCALE <= across <= LARGEST_SCALE:
            placements.append(Placement(turn, (across, down)))
    return placements


def crop_turns(photo: Size, frame: Size) -> list[int]:
    fits = (all(np.less_equal(upright(photo, turn), frame)) for turn in range(TURNS))
    return [turn for turn, fit in enumerate(fits) if fit and sorted(photo) != sorted(frame)]


def shift_count(photo: Size, frame: Size) -> int:
    spans = (np.subtract(frame, upright(photo, turn)) + 1 for turn in crop_turns(photo, frame))
    return int(sum(map(np.prod, spans)))


def view(frame: Frame, placement: Placement, box: Box) -> View:
    """What `box` of the upright photo shows. Its sides are whole cells."""
    area = (np.array(box) + (placement.left, placement.top) * 2) / (placement.scale * 2)
    size = box.right - box.left, box.bottom - box.top
    left, top, right, bottom = np.rint(area).astype(int)
    source = frame.levels[top:bottom, left:right]
    if placement.scale == (1, 1):
        residual, kept = source.astype(np.float32), 1.0
    else:
        residual = _resample(frame.levels, area, size, 1, Image.Resampling.LANCZOS)
        # Shrinking averages part of the pattern away, in the copy as in the frame.
        sample = source[::7].astype(np.float32)
        kept = float(np.square(residual[::7]).mean() / (np.square(sample).mean() + 1e-20))
    residual *= np.float32(frame.unit)
    return View(
        residual,
        _resample(frame.sketch, area, size, SKETCH_STEP, Image.Resampling.NEAREST),
        _resample(frame.signal, area, size, CELL, Image.Resampling.BILINEAR) * np.float32(kept),
    )


def _resample(
    values: np.ndarray, area: np.ndarray, size: Size, step: int, method: Image.Resampling
) -> np.ndarray:
    """`area` and `size` are in pixels, and `values` has one entry for `step` of them."""
    area = np.minimum(area / step, values.shape[::-1] * 2)
    left, top = np.maximum(area[:2].astype(int) - 16, 0)
    part = values[top : int(area[3]) + 16, left : int(area[2]) + 16].astype(np.float32)
    box = tuple(area - (left, top) * 2)
    return np.array(Image.fromarray(part).resize((size[0] // step, size[1] // step), method, box))


def best_shift(frame: Frame, window: np.ndarray, box: Box, photo: Size) -> tuple[float, int, int]:
    """The score, left and top at which an upright photo's window fits the frame best."""
    across, down = np.subtract(frame.size, photo) + 1
    region = frame.levels[box.top : box.bottom + down - 1, box.left : box.right + across - 1]
    shape = [scipy.fft.next_fast_len(length, real=True) for length in region.shape]
    spectrum = scipy.fft.rfft2(region.astype(np.float32), shape)
    spectrum *= scipy.fft.rfft2(window, shape).conj()
    surface = scipy.fft.irfft2(spectrum, shape, overwrite_x=True)
    top, left = divmod(int(surface[:down, :across].argmax()), across)
    return float(surface[top, left] / (surface[::5, ::3].std() + 1e-20)), int(left), int(top)
