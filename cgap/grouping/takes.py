"""Notice photos that repeat one picture: copies, bursts and tripod shots.

Their residuals correlate through the scene, whatever camera took them, so they are one piece of
evidence and never evidence for each other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgap.grouping.fingerprint import Member, cell_products
from cgap.residuals.cells import CELL_PIXELS, TURNS, turned
from cgap.residuals.code import Code

SAME_LAYOUT = 0.5
SAME_SKETCH = 0.3
FEWEST_VISIBLE = 16
SAME_RESIDUAL = 0.5
COPY_RESIDUAL = 0.8


class Repeat(NamedTuple):
    first: Member
    second: Member
    is_copy: bool  # the noise repeats too, so both come from one exposure


def find_repeats(first: Sequence[Member], second: Sequence[Member], turn: int) -> list[Repeat]:
    """The pairs that show one picture, with `second` turned."""
    cells = min(max(m.code.cells for m in members) for members in (first, second))
    sizes = [[m.code.cells for m in members] for members in (first, second)]
    agreement = _layouts(first, cells, 0) @ _layouts(second, cells, turn).T
    alike = agreement > SAME_LAYOUT * TURNS * np.minimum.outer(*sizes)
    repeats = []
    for row, column in np.argwhere(alike):
        a, b = first[row], second[column]
        noise = 1.0 if a.sha256 == b.sha256 else _noise_correlation(a.code, b.code, turn)
        if noise > SAME_RESIDUAL or _sketch_correlation(a.code, b.code, turn) > SAME_SKETCH:
            repeats.append(Repeat(a, b, noise > COPY_RESIDUAL))
    return repeats


def _layouts(members: Sequence[Member], cells: int, turn: int) -> np.ndarray:
    layouts = np.zeros((len(members), cells, TURNS), np.int8)
    for layout, member in zip(layouts, members, strict=True):
        layout[: member.code.cells] = member.code.layout[:cells, :, 0].view(np.int8)
    return np.roll(layouts, turn, axis=2).reshape(len(members), -1).astype(np.float32)


def _sketch_correlation(first: Code, second: Code, turn: int) -> float:
    cells = min(first.cells, second.cells)
    a, b = first.sketch_values()[:cells], turned(second.sketch_values()[:cells], turn)
    visible = np.sqrt(np.count_nonzero(a) * np.count_nonzero(b))
    return float((a * b).sum() / max(visible, FEWEST_VISIBLE))


def _noise_correlation(first: Code, second: Code, turn: int) -> float:
    """Over the quarter of the window where noise outweighs the scene most."""
    cells = min(first.cells, second.cells)
    a, b = np.zeros((2, cells, TURNS, CELL_PIXELS), np.float32)
    energy = np.sqrt(first.add_to(a) * turned(second.add_to(b), turn))
    quiet = energy >= np.quantile(energy, 0.75)
    correlation = cell_products(a, b, turn)[quiet].sum() / (energy[quiet].sum() + 1e-20)
    return _before_quantising(correlation / CELL_PIXELS, first.bits, second.bits)


def _before_quantising(correlation: float, *bits: int) -> float:
    if bits == (1, 1):
        return float(np.sin(np.pi / 2 * correlation))
    return float(correlation / 0.8 if 1 in bits else correlation)
