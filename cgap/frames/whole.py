"""The residual of a whole photo, made tile by tile with the window's own filter."""

from math import prod
from typing import NamedTuple

import numpy as np

from cgap.frames.shrunk import fitted_to_blocks, gain_from_shrinking
from cgap.reading.window import SIDES, centre_box
from cgap.residuals.cells import CELL, CELL_PIXELS
from cgap.residuals.compression import BLOCK, coefficient_sizes, retention, typical_step
from cgap.residuals.content import SKETCH_STEP, coarse_maps, response
from cgap.residuals.noise import split_noise
from cgap.residuals.residual import noise_residual
from cgap.residuals.traces import central_area

LARGEST_TILE = 512
# Small tiles cost more calls and more border; this many pixels a side stands for both.
TILE_OVERHEAD = 64


class Whole(NamedTuple):
    """Padded with zeros to whole cells, on the right and below."""

    residual: np.ndarray  # float32, one value a pixel
    sketch: np.ndarray  # one value for 4 x 4 px
    response: float

    def cut(self, height: int, width: int) -> "Whole":
        sketch = self.sketch[: height // SKETCH_STEP, : width // SKETCH_STEP]
        return Whole(np.ascontiguousarray(self.residual[:height, :width]), sketch, self.response)


def measure_whole(stored: np.ndarray, turn: int = 0, scale: float = 1) -> Whole:
    """Upright, for luma that was shrunk to `scale` and stored after `turn` quarter turns."""
    luma = np.rot90(stored, -turn)
    height, width = luma.shape
    padded = np.pad(luma, [(0, -height % CELL), (0, -width % CELL)], "reflect")
    side = _cheapest_tile(padded.shape)
    residual = np.empty(padded.shape, np.float32)
    sketch = np.empty([length // SKETCH_STEP for length in padded.shape], np.int8)
    cells = []  # grey levels and variances, tile by tile
    for top in _starts(padded.shape[0], side):
        for left in _starts(padded.shape[1], side):
            tile = np.ascontiguousarray(padded[top : top + side, left : left + side])
            noise = split_noise(tile)
            row, column, size = (length // SKETCH_STEP for length in (top, left, side))
            sketch[row : row + size, column : column + size], *own = coarse_maps(
                tile, noise.variance
            )
            cells.append(own)
            residual[top : top + side, left : left + side] = noise_residual(noise)[0]
    residual[height:] = residual[:, width:] = 0
    step = _typical_step(stored)
    if scale < 1:
        # The block grid starts in the stored photo's first corner, wherever the turn took that.
        corner = height % BLOCK * (turn in (2, 3)), width % BLOCK * (turn in (1, 2))
        residual[:height, :width] = fitted_to_blocks(residual[:height, :width], luma, corner)
    residual *= np.float32(retention(step) * gain_from_shrinking(scale, step))
    return Whole(residual, sketch, response(*np.stack(cells, axis=1)))


def _typical_step(stored: np.ndarray) -> float:
    """From the same area as for a window, so that the two agree."""
    box = centre_box(*stored.shape[::-1])
    return typical_step(coefficient_sizes(stored[box.top :, box.left :][central_area(box)].copy()))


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
