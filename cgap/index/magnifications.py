"""Propose groups that are one sensor at different zoom or focus settings.

A camera that corrects its lens rescales the pattern a little with each setting. Two such groups
agree near the centre alone, until one is rescaled.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cgap.index.proposals import LEAST_GAIN
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import TURNS, Transform, aligned
from cgap.residuals.grid import turned
from cgap.residuals.resampling import Axis, resample

CENTRE_SIDE = 128
SCORE_AT_CENTRE = 4.5
# Beyond this, even the centre is out of line.
MOST_MAGNIFICATION = 0.02
TRIES = 64


def magnified_pairs(
    groups: Sequence[Fingerprint],
) -> Iterator[tuple[Fingerprint, Fingerprint, Transform]]:
    """Two groups, and how the first lies in the second."""
    groups = [group for group in groups if min(group.frame.shape) >= 2 * CENTRE_SIDE]
    centres = [_middle(group.summary.levels().values(), CENTRE_SIDE) for group in groups]
    units = np.array([centre / (centre.std() * CENTRE_SIDE + 1e-20) for centre in centres])
    for turn in range(TURNS if groups else 0):
        others = np.rot90(units, turn, axes=(1, 2))
        scores = CENTRE_SIDE * np.tensordot(units, others, ((1, 2), (1, 2)))
        for row, column in np.argwhere(np.tril(scores, -1) > SCORE_AT_CENTRE).tolist():
            first, second = groups[row], groups[column]
            for transform in aligned(first.frame, second.frame):
                if transform.rotation == turn and (factor := _factor(first, second, turn)) != 1:
                    yield first, second, transform.magnified(factor)


def _factor(first: Fingerprint, second: Fingerprint, turn: int) -> float:
    """Found in a small square, and then more exactly in ever larger ones."""
    a, b = turned(first.summary.levels().values(), -turn), second.summary.levels().values()
    factor, reach, side = 1.0, MOST_MAGNIFICATION, 2 * CENTRE_SIDE
    while True:
        step, fixed = 0.5 / side, _middle(b, side).ravel()
        trials = factor + step * np.arange(-round(reach / step), round(reach / step) + 1)
        scores = [_middle(a, side, trial).ravel() @ fixed for trial in trials]
        factor, reach = float(trials[np.argmax(scores)]), step
        if side == min(b.shape):
            return factor if max(scores) > LEAST_GAIN * (_middle(a, side).ravel() @ fixed) else 1
        side = min(2 * side, min(b.shape))


def _middle(plane: np.ndarray, side: int, factor: float = 1.0) -> np.ndarray:
    down, across = (Axis.centred(side, length, factor) for length in plane.shape)
    return resample(plane, down, across)
