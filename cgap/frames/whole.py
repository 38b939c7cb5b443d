"""The residual of a whole photo, made tile by tile with the window's own filter."""

from math import prod
from typing import NamedTuple

import numpy as np

from cgap.reading.window import SIDES
from cgap.residuals.cells import CELL, CELL_PIXELS
from cgap.residuals.content import SKETCH_STEP, visible_detail
from cgap.residuals.noise import split_noise
from cgap.residuals.residual import noise_residual

LARGEST_TILE = 512
# Small tiles cost more calls and more border; this many pixels a side stands for both.
TILE_OVERHEAD = 64


class Whole(NamedTuple):
    """Padded with zeros to whole cells, on the right and below."""

    residual: np.ndarray  # float32, one value a pixel
    sketch: np.ndarray  # one value for 4 x 4 px


def measure_whole(luma: np.ndarray) -> Whole:
    height, width = luma.shape
    padded = np.pad(luma, [(0, -height % CELL), (0, -width % CELL)], "reflect")
    side = _cheapest_tile(padded.shape)
    residual = np.empty(padded.shape, np.float32)
    sketch = np.empty([length // SKETCH_STEP for length in padded.shape], np.int8)
    for top in _starts(padded.shape[0], side):
        for left in _starts(padded.shape[1], side):
            tile = np.ascontiguousarray(padded[top : top + side, left : left + side])
            noise = split_noise(tile)
            row, column, size = (length // SKETCH_STEP for length in (top, left, side))
            sketch[row : row + size, column : column + size] = visible_detail(tile, noise.variance)
            residual[top : top + side, left : left + side] = noise_residual(noise)[0]
    residual[height:] = residual[:, width:] = 0
    return Whole(residual, sketch)


def _cheapest_tile(shape: tuple[int, ...]) -> int:
    def cost(side: int) -> int:
        return prod(len(_starts(length, side)) for length in shape) * (side + TILE_OVERHEAD) ** 2

    return min((side for side in SIDES if side <= min(LARGEST_TILE, *shape)), key=cost)


def _starts(length: int, side: int) -> list[int]:
    return [*range(0, length - side, side), length - side]


def cell_sums(first: np.ndarray, second: np.ndarray, step: int = CELL) -> np.ndarray:
    """The product of two arrays, summed over squares of `step` values."""
    rows = len(first) // step
    a, b = (values.reshape(rows, step, -1) for values in (first, second))
    return np.einsum("rsx,rsx->rx", a, b).reshape(rows, -1, step).sum(axis=2)


def cell_energy(residual: np.ndarray) -> np.ndarray:
    return cell_sums(residual, residual) / CELL_PIXELS
