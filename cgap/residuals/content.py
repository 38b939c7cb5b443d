"""What a window shows, coarsely: enough to notice shared content and missing noise."""

from typing import NamedTuple

import numpy as np

from cgap.compiled import kernel
from cgap.errors import NotAssessable
from cgap.residuals.cells import CELL, to_cells
from cgap.residuals.noise import BLACK_OFFSET, SHOULDER, VARIANCE_FLOOR

SKETCH_STEP = 4
SKETCH_SAMPLES = CELL // SKETCH_STEP
DARKEST, BRIGHTEST = 4, 253
NEAR_BLACK, LEAST_LIT_SHARE = 12, 0.08
MOST_FLAT_IN_CELL = 0.6
# Rounding a smooth gradient to whole grey levels gives this much.
LEAST_VARIANCE = 0.1
# Below about this variance, rounding and JPEG take the fingerprint away with the noise.
ROUNDED_AWAY = 0.5
BUSY_VARIANCE = 30
PLAIN_GROUND_SHARE = 0.35
LEAST_NOISY_SHARE = 0.2


class Content(NamedTuple):
    sketch: np.ndarray  # (cells, 4, 16) int8: the sign of visible detail at 4 px, else 0
    layout: np.ndarray  # (cells, 4) int8: whether a cell is brighter than its neighbours
    response: float  # the fingerprint that a linear sensor would leave, per unit of energy


def describe_content(luma: np.ndarray, variance: np.ndarray) -> Content:
    """Raises `NotAssessable` for pictures without usable sensor noise."""
    sketch, level, variance = coarse_maps(luma, variance)
    _check_noise(level, variance, _flat_share(luma), _ground_share(luma))
    return Content(
        to_cells(sketch, SKETCH_SAMPLES),
        to_cells(_signs_of_detail(level, np.zeros_like(level)))[..., 0],
        response(level, variance),
    )


def response(level: np.ndarray, variance: np.ndarray) -> float:
    """Highest for bright, smooth photos. It follows the weights of `noise`, cell by cell."""
    headroom = 255 - level
    weight = headroom / (headroom + SHOULDER) * np.sqrt(level + BLACK_OFFSET)
    weight /= variance + VARIANCE_FLOOR
    energy = weight * weight * variance
    signal = weight * level * variance / (variance + ROUNDED_AWAY)
    return float((energy * signal).sum() / (np.square(energy).sum() + 1e-20))


def coarse_maps(
    luma: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As squares: the sketch, and each cell's grey level and variance."""
    small, variance = _shrink(luma, SKETCH_STEP), _shrink(variance, CELL)
    return _sketch(small, variance), _shrink(small, SKETCH_SAMPLES), variance


def _sketch(small: np.ndarray, cell_variance: np.ndarray) -> np.ndarray:
    # Detail counts as visible where it stands clear of the noise, so a fingerprint never does.
    return _signs_of_detail(small, (0.5 + 0.6 * np.sqrt(cell_variance)).astype(np.float32))


def _ground_share(luma: np.ndarray) -> float:
    """The share of pixels within four grey levels of the commonest one."""
    sample = luma[::7, ::7].ravel()
    return float(np.convolve(np.bincount(sample), np.ones(9)).max() / len(sample))


def _check_noise(level: np.ndarray, variance: np.ndarray, flat: np.ndarray, ground: float) -> None:
    if (level > NEAR_BLACK).mean() < LEAST_LIT_SHARE:
        raise NotAssessable("too dark to hold usable sensor noise")
    exposed = (level > DARKEST) & (level < BRIGHTEST)
    noisy = exposed & (flat < MOST_FLAT_IN_CELL) & (variance > LEAST_VARIANCE)
    # Text on a plain ground fills cells with detail, but that detail is no noise.
    drawn = ((flat > 0.1) | (ground > PLAIN_GROUND_SHARE)) & (variance > BUSY_VARIANCE)
    if (noisy & ~drawn).mean() < LEAST_NOISY_SHARE:
        raise NotAssessable(
            "no usable sensor noise: a graphic, screenshot or document, or overexposed or "
            "compressed too hard"
        )


@kernel
def _shrink(square: np.ndarray, step: int) -> np.ndarray:
    small = np.zeros((len(square) // step, len(square) // step), np.float32)
    line = np.empty(len(square), np.float32)
    for y in range(len(small)):
        line[:] = 0
        for row in square[y * step : (y + 1) * step]:
            for x in range(len(line)):
                line[x] += np.float32(row[x])
        for x in range(len(small)):
            total = np.float32(0)
            for offset in range(step):
                total += line[np.uint64(x * step + offset)]
            small[y, x] = total / (step * step)
    return small


@kernel
def _flat_share(luma: np.ndarray) -> np.ndarray:
    """Per cell, the share of pixels that equal all eight neighbours, on every other row."""
    side = len(luma)
    share = np.zeros((side // CELL, side // CELL), np.float32)
    counts = np.zeros(side, np.uint8)
    inner = counts[1:]
    for y in range(1, side, 2):
        a, b, c = luma[y - 1], luma[y], luma[min(y + 1, side - 1)]
        for x in range(side - 2):
            mid = b[x + 1]
            above = (a[x] ^ mid) | (a[x + 1] ^ mid) | (a[x + 2] ^ mid)
            below = (c[x] ^ mid) | (c[x + 1] ^ mid) | (c[x + 2] ^ mid)
            inner[x] += (above | below | (b[x] ^ mid) | (b[x + 2] ^ mid)) == 0
        if y % CELL == CELL - 1:
            for x in range(side):
                share[y // CELL, x // CELL] += counts[x] * (2 / CELL**2)
            counts[:] = 0
    return share


@kernel
def _signs_of_detail(square: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """The sign of each value minus its 3 x 3 mean, or 0 within the cell's margin."""
    side = len(square)
    step = side // len(margin)
    signs = np.zeros((side, side), np.int8)
    for y in range(1, side - 1):
        line = square[y - 1] + square[y] + square[y + 1]
        limit = np.repeat(margin[y // step], step)
        values, out = square[y], signs[y]
        for x in range(side - 2):
            detail = values[x + 1] - (line[x] + line[x + 1] + line[x + 2]) * np.float32(1 / 9)
            out[x + 1] = np.int8(detail > limit[x + 1]) - np.int8(detail < -limit[x + 1])
    return signs
