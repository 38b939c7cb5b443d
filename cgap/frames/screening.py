"""Try a stored window against a frame at other scales and shifts, without reading the photo."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cgap.frames.frame import Frame, Size
from cgap.frames.placement import Placement, ShiftSearch, crop_turns, upright, view
from cgap.frames.whole import cell_energy
from cgap.grouping.fingerprint import Fingerprint, cell_products, in_frame
from cgap.reading.window import Box, centre_box
from cgap.residuals.cells import CELL, CELL_PIXELS, to_cells, to_square, turned
from cgap.residuals.periodic import NULL_VARIANCE


class Screened(NamedTuple):
    score: float
    placement: Placement


def screen_scale(photo: Fingerprint, size: Size, frame: Frame, placement: Placement) -> Screened:
    """The rescaled frame is one more query against the same stored residual."""
    residual, energy = _central_view(frame, _turned_box(size, placement.turn), placement.scale)
    products = cell_products(photo.sums.residual, residual, placement.turn)
    variance = photo.energy * in_frame(energy, photo.cells, placement.turn)
    deviation = np.sqrt(CELL_PIXELS * NULL_VARIANCE * variance.sum() + 1e-20)
    return Screened(float(products.sum() / deviation), placement)


def screen_shifts(photo: Fingerprint, size: Size, frame: Frame) -> Iterator[Screened]:
    """The best shift for each turn at which the photo fits into the frame."""
    for turn in (turn for turn in crop_turns(size, frame.size) if turn < 2):
        search = ShiftSearch(frame, upright(size, turn), _turned_box(size, turn))
        for either in (turn, turn + 2):
            window = to_square(turned(photo.sums.residual, -either))
            score, left, top = search.best(window, _turned_box(size, either))
            yield Screened(score, Placement(either, left=left, top=top))


def _turned_box(size: Size, turn: int) -> Box:
    """The stored window in the upright photo. With an odd side, it is not quite the centre."""
    box, (width, height) = centre_box(*size), size
    for _ in range(turn):
        box = Box(height - box.bottom, box.left, height - box.top, box.right)
        width, height = height, width
    return box


@lru_cache(maxsize=48)
def _central_view(
    frame: Frame, box: Box, scale: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    residual = view(frame, Placement(0, scale), box).residual
    if scale[0] < 1:
        residual = _soften(residual)
    return to_cells(residual, CELL), to_cells(cell_energy(residual))[..., 0]


def _soften(residual: np.ndarray) -> np.ndarray:
    """A shrunk copy keeps least of the pattern at its finest frequencies, so they count less."""
    soft = residual
    for _ in range(2):
        padded = np.pad(soft, [(1, 1), (0, 0)], "reflect")
        soft = (3 * soft + padded[:-2] + padded[2:]).T
    soft *= residual[::7].std() / (soft[::7].std() + np.float32(1e-20))
    return np.ascontiguousarray(soft)
