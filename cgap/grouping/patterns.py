"""Find the cells in which two pictures share something other than a sensor.

A watermark, a caption or an app bar is visible in both, or correlates more than any sensor can.
"""

from typing import NamedTuple

import numpy as np

from cgap.compiled import kernel
from cgap.grouping.fingerprint import Fingerprint, cell_products, in_frame
from cgap.residuals.cells import block_sums, to_cells, to_square

# In standard deviations over 3 x 3 cells.
SUSPECT, CERTAIN = 3.5, 5.5
STRONGEST_SENSOR = 1.0
# Neighbouring sketch samples follow the same edge, which widens their null distribution.
SKETCH_SPREAD = 1.6


class Patterns(NamedTuple):
    suspect: np.ndarray  # (cells, 4) bool: left out of this comparison
    certain: np.ndarray  # (cells, 4) bool: to be blanked in both for good
    leftover: float  # agreement of visible detail in the other cells, in standard deviations


def find_patterns(first: Fingerprint, second: Fingerprint, turn: int, maps: np.ndarray) -> Patterns:
    """`maps` holds the grids of products, expected products at unit strength, and variances."""
    products, expected, variance = maps
    cells = min(first.cells, second.cells)
    a, b = first.sums.sketch[:cells], in_frame(second.sums.sketch, cells, turn)
    live = expected > 0
    agreement = to_square(cell_products(a, b, 0)) * live
    chance = to_square(cell_products(a * a, b * b, 0)) * live * SKETCH_SPREAD
    visible = _nearby(agreement) / np.sqrt(_nearby(chance) + 1)

    typical = np.median(block_sums(products, 4) / (block_sums(expected, 4) + 1e-20))
    excess = products - max(STRONGEST_SENSOR, 3 * float(typical)) * expected
    too_strong = _nearby(excess) / np.sqrt(_nearby(variance) + 1e-20)

    score = np.maximum(visible, too_strong)
    suspect = _nearby((score > SUSPECT).astype(np.float32)) > 0
    certain = suspect & live & (score.max() > CERTAIN)
    leftover = agreement[~suspect].sum() / np.sqrt(chance[~suspect].sum() + 1)
    return Patterns(to_cells(suspect)[..., 0], to_cells(certain)[..., 0], float(leftover))


@kernel
def _nearby(grid: np.ndarray) -> np.ndarray:
    """Sums over 3 x 3 cells."""
    padded = np.zeros((len(grid) + 2, len(grid) + 2), np.float32)
    padded[1:-1, 1:-1] = grid
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
