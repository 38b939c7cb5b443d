"""Exact scores, straight from stored codes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from cgap.compiled import kernel
from cgap.residuals.cells import CELL_PIXELS, TURNS
from cgap.residuals.code import SCALES, Code, searchable_signs
from cgap.residuals.levels import Gains, gains, multiply_decoded, read_only
from cgap.residuals.periodic import NULL_VARIANCE


class CodeBatch(NamedTuple):
    """Codes of one window size and depth, so that one call of a kernel serves them all."""

    rows: np.ndarray  # their places among the codes given
    levels: np.ndarray  # (codes, cells, 4, bytes)
    scales: np.ndarray  # (codes, cells, 4)
    bits: int

    @classmethod
    def each_of(cls, codes: Sequence[Code]) -> Iterator[Self]:
        alike = defaultdict(list)
        for row, code in enumerate(codes):
            alike[code.levels.shape].append(row)
        for shape, rows in alike.items():
            levels = np.concatenate([codes[row].levels for row in rows]).reshape(-1, *shape)
            scales = np.concatenate([codes[row].scales for row in rows]).reshape(levels.shape[:3])
            yield cls(np.array(rows), read_only(levels), scales, codes[rows[0]].bits)

    def signs(self) -> np.ndarray:
        return searchable_signs(self.levels, self.scales, self.bits)

    def scores(
        self, chosen: np.ndarray, turns: np.ndarray, residual: np.ndarray, energy: np.ndarray
    ) -> np.ndarray:
        """Of the `chosen` codes, each at its turn, against one fingerprint."""
        pairs = np.ascontiguousarray(chosen), np.ascontiguousarray(turns)
        return _scores(self.levels, self.scales, gains(self.bits), *pairs, residual, energy)


@kernel
def standard_score(
    products: np.ndarray, first_energy: np.ndarray, second_energy: np.ndarray, turn: int
) -> float:
    """The sum of the cells' products, in standard deviations of an impostor's."""
    total, variance = 0.0, 1e-20
    for cell in range(len(products)):
        for quadrant in range(TURNS):
            total += products[cell, quadrant]
            partner = second_energy[cell, (quadrant - turn) % TURNS]
            variance += first_energy[cell, quadrant] * partner
    return total / np.sqrt(variance * CELL_PIXELS * NULL_VARIANCE)


@kernel
def _scores(
    levels: np.ndarray,
    scales: np.ndarray,
    gain: Gains,
    chosen: np.ndarray,
    turns: np.ndarray,
    residual: np.ndarray,
    energy: np.ndarray,
) -> np.ndarray:
    scores = np.empty(len(chosen), np.float32)
    for n in range(len(chosen)):
        own_scales = SCALES[scales[chosen[n]].ravel()].reshape(-1, TURNS)
        products, own = multiply_decoded(levels[chosen[n]], own_scales, gain, residual, turns[n])
        scores[n] = standard_score(products, own, energy, turns[n])
    return scores
