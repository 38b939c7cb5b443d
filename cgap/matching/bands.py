"""Split a correlation into bands. A sensor's pattern shows in all of them.

What the bodies of one model share tends to run one way, or to lie in the highest frequencies.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cgap.matching.fingerprint import Fingerprint
from cgap.residuals.grid import BLOCK, HIGH_BAND_STEP
from cgap.residuals.resampling import Axis, resample

ACROSS_LESS_DOWN = np.array([[0, -0.5, 0], [0.5, 0, 0.5], [0, -0.5, 0]], np.float32)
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
    if not variance.all():
        a = a * cv2.resize(np.sign(variance), None, None, BLOCK, BLOCK, cv2.INTER_NEAREST)
    unit = float(variance.sum()) ** 0.5 + 1e-20
    if (step := max(_finest_step(first), _finest_step(second), 1)) > ALIKE_STEP:
        a, b, unit = _shrunk(a, step), _shrunk(b, step), unit / step**2
    whole, streaks = (
        float(np.vdot(a, one)) / unit for one in (b, cv2.filter2D(b, -1, ACROSS_LESS_DOWN))
    )
    if step * max(second.frame.step) >= HIGH_BAND_STEP:
        return Bands(whole, streaks)
    return Bands(whole, streaks, 4 * float(np.vdot(_shrunk(a, 2), _shrunk(b, 2))) / unit)


def _finest_step(side: Fingerprint) -> float:
    """Of its members' own grids, in values of its frame's."""
    return max(member.warp(side.frame).bandwidth for member in side.counted) ** -0.5


def _shrunk(plane: np.ndarray, step: float) -> np.ndarray:
    down, across = (Axis.centred(int(length / step), length, step) for length in plane.shape)
    return resample(plane, down, across)
