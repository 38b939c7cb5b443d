"""Notice photos that repeat one picture: copies, bursts and tripod shots.

Their residuals correlate through the scene, whatever camera took them, so they are one piece of
evidence and never evidence for each other.
"""

from typing import NamedTuple

import numpy as np

from cgap.compiled import kernel
from cgap.grouping.fingerprint import Fingerprint, Member, cell_products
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


def find_repeats(first: Fingerprint, second: Fingerprint, turn: int) -> list[Repeat]:
    """The pairs of their members that show one picture, with `second` turned."""
    repeats = []
    for row, column in _alike(*first.layouts, *second.layouts, turn):
        a, b = first.members[row], second.members[column]
        noise = 1.0 if a.sha256 == b.sha256 else _noise_correlation(a.code, b.code, turn)
        if noise > SAME_RESIDUAL or _sketch_correlation(a.code, b.code, turn) > SAME_SKETCH:
            repeats.append(Repeat(a, b, noise > COPY_RESIDUAL))
    return repeats


@kernel
def _alike(
    first: np.ndarray,
    first_cells: np.ndarray,
    second: np.ndarray,
    second_cells: np.ndarray,
    turn: int,
) -> list[tuple[int, int]]:
    pairs = []
    for row in range(len(first)):
        for column in range(len(second)):
            cells, agreement = min(first_cells[row], second_cells[column]), 0
            for quadrant in range(TURNS):
                a, b = first[row, quadrant], second[column, (quadrant - turn) % TURNS]
                for cell in range(cells):
                    agreement += a[cell] * b[cell]
            if agreement > SAME_LAYOUT * TURNS * cells:
                pairs.append((row, column))
    return pairs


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
