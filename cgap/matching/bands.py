"""Split a correlation into bands. A sensor's pattern shows in all of them.

What the bodies of one model share tends to run one way, or to lie in the highest frequencies.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cgap.compiled import kernel
from cgap.matching.fingerprint import Fingerprint
from cgap.residuals.grid import BLOCK, HIGH_BAND_STEP
from cgap.residuals.resampling import shrunk

# Grids that differ by less than this are split as they are.
ALIKE_STEP = 1.1


class Bands(NamedTuple):
    """In standard deviations of an impostor's whole score."""

    whole: float = 0.0
    streakiness: float = 0.0  # the score one value across, less that one value down
    low: float | None = None  # in the lower half of the frequencies; None if all of them are low


def split_bands(first: Fingerprint, second: Fingerprint, variance: np.ndarray) -> Bands:
    """Of the frequencies that both have. `variance` is that of their product, or 0 if left out."""
    a, b = first.sums.values, second.sums.values
    kept, unit = np.sign(variance), float(variance.sum()) ** 0.5 + 1e-20
    step = max(_finest_step(first), _finest_step(second), 1)
    has_high_band = step * max(second.frame.step) < HIGH_BAND_STEP
    if (has_high_band or step > ALIKE_STEP) and not kept.all():
        a = a * cv2.resize(kept, None, None, BLOCK, BLOCK, cv2.INTER_NEAREST)
    if step > ALIKE_STEP:
        a, b, unit = shrunk(a, step), shrunk(b, step), unit / step**2
        kept = np.ones_like(kept)
    whole, streaks = (one / unit for one in _whole_and_streaks(a, b, kept))
    if not has_high_band:
        return Bands(whole, streaks)
    return Bands(whole, streaks, 4 * float(np.vdot(shrunk(a, 2), shrunk(b, 2))) / unit)


def _finest_step(side: Fingerprint) -> float:
    """Of its members' own grids, in values of its frame's."""
    return max(member.warp(side.frame).bandwidth for member in side.counted) ** -0.5


@kernel
def _whole_and_streaks(a: np.ndarray, b: np.ndarray, kept: np.ndarray) -> tuple[float, float]:
    """`kept` is 0 for each block that is left out. So is the outermost ring of values."""
    whole, streaks, height, width = 0.0, 0.0, len(a), a.shape[1] - 2
    for band in range((height + BLOCK - 1) // BLOCK):
        weights = np.repeat(kept[band], BLOCK)[1:]
        for y in range(max(band * BLOCK, 1), min((band + 1) * BLOCK, height - 1)):
            own, above, below = a[y, 1:], b[y - 1, 1:], b[y + 1, 1:]
            left, middle, right = b[y], b[y, 1:], b[y, 2:]
            in_place = beside = np.float32(0)
            for x in range(width):
                value = own[x] * weights[x]
                in_place += value * middle[x]
                beside += value * (left[x] + right[x] - above[x] - below[x])
            whole, streaks = whole + float(in_place), streaks + float(beside) / 2
    return whole, streaks
