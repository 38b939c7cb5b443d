"""The order in which a window's cells are stored.

A window is cut into 16 px cells. Arrays have the shape (cells, 4, ...): the cells of one quadrant
from the centre outwards, each beside its three images under quarter turns. A smaller window is
then a prefix, and a turn is a roll of axis 1, so neither moves pixels around.
"""

from functools import cache
from math import isqrt

import numpy as np

from cgap.compiled import kernel

CELL = 16
CELL_PIXELS = CELL * CELL
TURNS = 4
_QUADRANTS = [np.roll(np.arange(TURNS), turn) for turn in range(TURNS)]


def cell_count(side: int) -> int:
    """Cells in one quadrant of a window."""
    return (side // (2 * CELL)) ** 2


def grid_side(cells: int) -> int:
    """Cells along one side of a window with this many in a quadrant."""
    return 2 * isqrt(cells)


@cache
def cell_order(across: int, samples: int = 1) -> np.ndarray:
    """Flat positions, shaped (cells, 4, samples²), in a square of `across` cells a side."""
    half = across // 2
    rows, columns = np.divmod(np.arange(half * half), half)
    outwards = np.argsort(np.maximum(rows, columns), kind="stable")
    positions = np.arange((across * samples) ** 2, dtype=np.uint32).reshape(across * samples, -1)
    quadrants = []
    for turn in range(TURNS):
        quadrant = np.rot90(positions, -turn)[half * samples :, half * samples :]
        cells = quadrant.reshape(half, samples, half, samples).swapaxes(1, 2)
        quadrants.append(cells.reshape(half * half, -1)[outwards])
    return np.stack(quadrants, axis=1)


def to_cells(square: np.ndarray, samples: int = 1) -> np.ndarray:
    """A square with `samples` values along each cell's side, as (cells, 4, samples²)."""
    return square.ravel().take(cell_order(len(square) // samples, samples))


def to_square(cells: np.ndarray) -> np.ndarray:
    """The reverse of `to_cells`. One value per cell may also come as (cells, 4)."""
    side = isqrt(cells.size)
    across = grid_side(len(cells))
    return cells.ravel().take(_pixel_order(across, side // across)).reshape(side, side)


@cache
def _pixel_order(across: int, samples: int) -> np.ndarray:
    order = cell_order(across, samples).ravel()
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return places


def turned(cells: np.ndarray, turn: int, *, axis: int = 1) -> np.ndarray:
    """The same window after `turn` quarter turns anticlockwise."""
    return cells.take(_QUADRANTS[turn % TURNS], axis) if turn % TURNS else cells


@kernel
def block_sums(grid: np.ndarray, blocks: int) -> np.ndarray:
    """Sum a grid over `blocks` x `blocks` parts, as equal as its sides allow."""
    (height, width), sums = grid.shape, np.zeros((blocks, blocks), np.float32)
    for row in range(blocks):
        for y in range(row * height // blocks, (row + 1) * height // blocks):
            for column in range(blocks):
                sums[row, column] += grid[
                    y, column * width // blocks : (column + 1) * width // blocks
                ].sum()
    return sums
