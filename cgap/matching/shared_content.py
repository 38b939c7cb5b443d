"""Find the blocks in which two pictures share something other than a sensor.

A watermark, a caption or an app bar is visible in both, or correlates more than any sensor can.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cgap.residuals.grid import BLOCK

# In standard deviations over 3 x 3 blocks.
SUSPECT, CERTAIN = 3.5, 5.5
STRONGEST_CORRELATION = 0.35
# Neighbouring sketch samples follow the same edge, which widens their null distribution.
SKETCH_SPREAD = 1.6


class BlockMaps(NamedTuple):
    """Two aligned pictures multiplied, with one value for each block."""

    products: np.ndarray  # of the residuals
    predicted: np.ndarray  # for one sensor of strength 1
    variance: np.ndarray  # for two sensors
    agreement: np.ndarray  # of the sketches
    chance: np.ndarray  # the variance of that


class SharedContent(NamedTuple):
    mask: np.ndarray  # the blocks to leave out
    is_certain: bool  # that there is something, and not just a block or two by chance
    leftover: float  # agreement of visible detail in the other blocks, in standard deviations


def find_shared_content(maps: BlockMaps) -> SharedContent:
    products, predicted, variance = maps[:3]
    live = predicted > 0
    agreement, chance = maps.agreement * live, maps.chance * live * np.float32(SKETCH_SPREAD)
    # A strong PRNU shows in the sketches too, but evenly and far less than in the residuals.
    usual = min(2 * _typical(agreement, np.sqrt(chance)), _typical(products, np.sqrt(variance)) / 3)
    visible = _nearby(agreement - max(usual, 0) * np.sqrt(chance)) / np.sqrt(_nearby(chance) + 1)
    strongest = STRONGEST_CORRELATION * BLOCK * np.sqrt(variance)
    most = np.maximum(3 * _typical(products, predicted) * predicted, strongest)
    too_strong = _nearby(products - most) / np.sqrt(_nearby(variance) + 1e-20)

    score = np.maximum(visible, too_strong)
    mask = _nearby((score > SUSPECT).astype(np.float32)) > 0
    leftover = agreement[~mask].sum() / np.sqrt(chance[~mask].sum() + 1)
    return SharedContent(mask, bool(score.max() > CERTAIN), float(leftover))


def part_sums(grid: np.ndarray, parts: int) -> np.ndarray:
    """Sum a map over `parts` x `parts` areas, as equal as its sides allow."""
    for axis, length in enumerate(grid.shape):
        starts = np.arange(parts) * length // parts
        grid = np.add.reduceat(grid, starts, axis)
        if length < parts:
            grid.swapaxes(0, axis)[np.diff(starts, append=length) == 0] = 0
    return grid


def _typical(values: np.ndarray, units: np.ndarray) -> float:
    """Their median ratio over the parts of the frame."""
    above, below = part_sums(values, 4), part_sums(units, 4)
    ratios = np.sort(above[below > 0] / below[below > 0])
    return float(ratios[len(ratios) // 2]) if len(ratios) else 0.0


def _nearby(grid: np.ndarray) -> np.ndarray:
    ones = np.ones(3, np.float32)
    return cv2.sepFilter2D(grid, -1, ones, ones, borderType=cv2.BORDER_CONSTANT)
