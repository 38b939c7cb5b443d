"""Find the cells in which two pictures share something other than a sensor.

A watermark, a caption or an app bar is visible in both, or correlates more than any sensor can.
"""

from typing import NamedTuple

import numpy as np

from cgap.compiled import kernel
from cgap.residuals.cells import block_sums

# In standard deviations over 3 x 3 cells.
SUSPECT, CERTAIN = 3.5, 5.5
STRONGEST_SENSOR = 1.0
# Neighbouring sketch samples follow the same edge, which widens their null distribution.
SKETCH_SPREAD = 1.6


class CellMaps(NamedTuple):
    """Two aligned pictures multiplied, as grids with one value per cell."""

    products: np.ndarray  # of the residuals
    expected: np.ndarray  # for one sensor of strength 1
    variance: np.ndarray  # for two sensors
    agreement: np.ndarray  # of the sketches
    chance: np.ndarray  # the variance of that


class Patterns(NamedTuple):
    suspect: np.ndarray  # bool grid: left out of this comparison
    certain: np.ndarray  # bool grid: to be blanked in both for good
    leftover: float  # agreement of visible detail in the other cells, in standard deviations


def find_patterns(maps: CellMaps) -> Patterns:
    products, expected, variance = maps[:3]
    live = expected > 0
    agreement, chance = maps.agreement * live, maps.chance * live * np.float32(SKETCH_SPREAD)
    visible = _nearby(agreement) / np.sqrt(_nearby(chance) + 1)

    typical = np.median(block_sums(products, 4) / (block_sums(expected, 4) + 1e-20))
    excess = products - max(STRONGEST_SENSOR, 3 * float(typical)) * expected
    too_strong = _nearby(excess) / np.sqrt(_nearby(variance) + 1e-20)

    score = np.maximum(visible, too_strong)
    suspect = _nearby((score > SUSPECT).astype(np.float32)) > 0
    certain = suspect & live & (score.max() > CERTAIN)
    leftover = agreement[~suspect].sum() / np.sqrt(chance[~suspect].sum() + 1)
    return Patterns(suspect, certain, float(leftover))


@kernel
def _nearby(grid: np.ndarray) -> np.ndarray:
    """Sums over 3 x 3 cells."""
    padded = np.zeros((grid.shape[0] + 2, grid.shape[1] + 2), np.float32)
    padded[1:-1, 1:-1] = grid
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
