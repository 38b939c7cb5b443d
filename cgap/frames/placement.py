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


class ShiftSearch:
    """Where an upright photo of this size fits a frame best. `box` is about its window."""

    def __init__(self, frame: Frame, photo: Size, box: Box) -> None:
        self.across, self.down = np.subtract(frame.size, photo) + 1
        # One pixel to spare, as an odd side moves the window of the opposite turn.
        self.left, self.top = max(box.left - 1, 0), max(box.top - 1, 0)
        region = frame.levels[
            self.top : box.bottom + self.down, self.left : box.right + self.across
        ]
        self.shape = [scipy.fft.next_fast_len(length + 1, real=True) for length in region.shape]
        self.spectrum = self._transform(region.astype(np.float32))

    def best(self, window: np.ndarray, box: Box) -> tuple[float, int, int]:
        """The score, left and top."""
        product = self._transform(window)
        np.conjugate(product, out=product)
        product *= self.spectrum
        rows = scipy.fft.ifft(product, axis=0, overwrite_x=True)[box.top - self.top :]
        # A few further rows give the noise level where there are hardly any shifts.
        surface = scipy.fft.irfft(rows[: max(self.down, 64)], self.shape[1])
        shifts = surface[: self.down, box.left - self.left :][:, : self.across]
        top, left = divmod(int(shifts.argmax()), int(self.across))
        return float(shifts[top, left] / (surface[::5, ::3].std() + 1e-20)), left, top

    def _transform(self, values: np.ndarray) -> np.ndarray:
        """Row by row first, which skips the rows of padding."""
        return scipy.fft.fft(scipy.fft.rfft(values, self.shape[1]), self.shape[0], axis=0)
