"""Find the blocks in which two pictures share something other than a sensor.

A watermark, a caption or an app bar is visible in both, or correlates more than any sensor can.
"""

from typing import NamedTuple

import cv2
import numpy as np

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
    visible = _nearby(agreement) / np.sqrt(_nearby(chance) + 1)

    due = part_sums(predicted, 4)
    typical = np.median(part_sums(products, 4)[due > 0] / due[due > 0]) if due.any() else 0
    most = np.maximum(
        3 * float(typical) * predicted, STRONGEST_CORRELATION * 16 * np.sqrt(variance)
    )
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


def _nearby(grid: np.ndarray) -> np.ndarray:
    ones = np.ones(3, np.float32)
    return cv2.sepFilter2D(grid, -1, ones, ones, borderType=cv2.BORDER_CONSTANT)
