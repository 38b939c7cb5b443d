"""Find and remove a pattern that software repeats across a photo, such as dither or grain.

It is subtracted from the photo's own pixels. There its period is whole and its amplitude even, and
a notch in the residual's spectrum would leave a third of it behind.
"""

from math import lcm, prod
from typing import NamedTuple

import cv2
import numpy as np
import scipy.fft

from cgap.compiled import kernel
from cgap.residuals.grid import Frame

JPEG_BLOCK, JPEG_UNIT = 8, 16
# Above this power, what JPEG makes of a tile is worth removing too, at a cost in signal.
STRONG_TILE, FEWEST_WHOLE_REPEATS = 0.04, 2.5
SHORTEST_PERIOD, FEWEST_REPEATS = 17, 1.9
# In standard deviations, among a few thousand periods. A needless removal costs a little signal.
REPEAT_THRESHOLD = 4.5
STRONGEST_LINE = 8.0
BLUR_SIDE, NOISE_SIDE, NOISE_FLOOR = 9, 7, 2.0


class Tile(NamedTuple):
    rows: int
    columns: int


def find_tile(
    line_scores: tuple[np.ndarray, np.ndarray], spans: tuple[float, float]
) -> Tile | None:
    """`spans` are the lengths in pixels, down and across, that the spectrum was taken over."""
    periods = [_period(scores, span) for scores, span in zip(line_scores, spans, strict=True)]
    if not any(periods):
        return None
    return Tile(*(period or round(span) for period, span in zip(periods, spans, strict=True)))


def without_tile(luma: np.ndarray, tile: Tile) -> np.ndarray:
    """Float32, less the mean tile, to which each pixel adds as far as it is quiet."""
    detail = cv2.subtract(luma, cv2.blur(luma, (BLUR_SIDE, BLUR_SIDE)), dtype=cv2.CV_16S)
    roughness = cv2.blur(cv2.convertScaleAbs(detail, alpha=4), (NOISE_SIDE, NOISE_SIDE))
    return _subtract_mean_tile(luma, detail, roughness, *tile)


def on_jpeg_grid(tile: Tile, frame: Frame) -> Tile | None:
    """The larger tile with which JPEG distorts it alike, if the frame has room for that."""
    whole = _with_distortion(tile, frame)
    return whole if prod(frame) / prod(whole) >= FEWEST_WHOLE_REPEATS else None


def off_grid_power(tile: Tile, frame: Frame, before: np.ndarray, after: np.ndarray) -> float:
    """From the residuals with and without a tile; 0 if its distortion went with it."""
    size = min(tile.rows, frame.height) * min(tile.columns, frame.width)
    if prod(_with_distortion(tile, frame)) == size:
        return 0.0
    kept = np.vdot(before, after) ** 2 / (np.vdot(before, before) * np.vdot(after, after) + 1e-20)
    # Removing a mean tile takes some noise along.
    return float(np.float16(np.clip((1 - size / prod(frame)) / (kept + 1e-9) - 1, 0, 100)))


def _with_distortion(tile: Tile, frame: Frame) -> Tile:
    return Tile(*(min(lcm(p, JPEG_BLOCK), n) for p, n in zip(tile, frame[::-1], strict=True)))


def _period(scores: np.ndarray, span: float) -> int:
    """The period in pixels whose multiples stand out in the autocorrelation; 0 if none does."""
    scores = scores.clip(-STRONGEST_LINE, STRONGEST_LINE)
    # Every JPEG repeats with its blocks, and the spectrum's own clearing deals with that.
    unit = span / JPEG_UNIT
    scores[np.abs((np.arange(len(scores)) + unit / 2) % unit - unit / 2) < 1] = 0
    lags = scipy.fft.irfft(scores, round(span))[: int(span / FEWEST_REPEATS)]
    spread = 1.4826 * np.median(np.abs(lags[SHORTEST_PERIOD:])) + 1e-20
    combs = _comb_scores(lags / spread, round(span))
    return int(combs.argmax()) if combs.max() > REPEAT_THRESHOLD else 0


@kernel
def _comb_scores(lags: np.ndarray, span: int) -> np.ndarray:
    scores = np.zeros(len(lags))
    for period in range(SHORTEST_PERIOD, len(lags)):
        # The further a lag, the less of the photo overlaps itself.
        overlaps = 1 - np.arange(period, len(lags), period) / span
        scores[period] = (lags[period::period] * overlaps).sum() / np.sqrt((overlaps**2).sum())
    return scores


@kernel
def _subtract_mean_tile(
    luma: np.ndarray, detail: np.ndarray, roughness: np.ndarray, rows: int, columns: int
) -> np.ndarray:
    height, width = luma.shape
    result = np.empty((height, width), np.float32)
    weighted, total = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for phase in range(min(rows, height)):
        weighted[:], total[:] = 0, 1e-9
        for y in range(phase, height, rows):
            for start in range(0, width, columns):
                values, rough = detail[y, start : start + columns], roughness[y, start:]
                for x in range(len(values)):
                    deviation = np.float32(rough[x]) * np.float32(1 / 3)
                    weight = np.float32(1) / (deviation * deviation + np.float32(NOISE_FLOOR))
                    weighted[x] += weight * np.float32(values[x])
                    total[x] += weight
        weighted /= total
        for y in range(phase, height, rows):
            for start in range(0, width, columns):
                pixels, out = luma[y, start : start + columns], result[y, start:]
                for x in range(len(pixels)):
                    out[x] = np.float32(pixels[x]) - weighted[x]
    return result
