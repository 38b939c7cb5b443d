"""Sign bits and exact scores, straight from codes as they are stored."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from cgap.compiled import kernel
from cgap.residuals.cells import CELL_PIXELS, TURNS, cell_count
from cgap.residuals.code import HEADER, SCALES, Code, fill_blanks
from cgap.residuals.levels import Gains, gains, multiply_decoded, read_only, write_signs
from cgap.residuals.periodic import NULL_VARIANCE

HEADER_BYTES = HEADER.size


class Codes(NamedTuple):
    """Stored codes in one array of bytes, so that a search makes no object or copy for each."""

    data: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, codes: Sequence[Code]) -> Self:
        stored = [code.to_bytes() for code in codes]
        return cls(
            np.frombuffer(b"".join(stored), np.uint8), np.cumsum([0, *map(len, stored)])[:-1]
        )

    def batches(self) -> Iterator["CodeBatch"]:
        kinds = self.data[self.starts[:, None] + np.arange(4)].view("<u4").ravel()
        for kind in np.unique(kinds):
            rows = np.flatnonzero(kinds == kind)
            side, bits, _ = HEADER.unpack_from(self.data.data, self.starts[rows[0]])
            yield CodeBatch(rows, read_only(self.data), self.starts[rows], cell_count(side), bits)


class CodeBatch(NamedTuple):
    """Those of one window size and depth, which one call of a kernel serves."""

    rows: np.ndarray  # their places among all the codes
    data: np.ndarray
    starts: np.ndarray
    cells: int
    bits: int

    def signs(self) -> np.ndarray:
        """(codes, cells, 4, 32)."""
        signs, blank = _signs(self.data, self.starts, self.cells, self.bits)
        for row in np.flatnonzero(blank.any(axis=(1, 2))):
            fill_blanks(signs[row], blank[row])
        return signs

    def scores(
        self, chosen: np.ndarray, turns: np.ndarray, residual: np.ndarray, energy: np.ndarray
    ) -> np.ndarray:
        """Of the `chosen` codes, each at its turn, against one fingerprint."""
        codes = self.data, self.starts[chosen], self.cells, self.bits, gains(self.bits)
        return _scores(*codes, np.ascontiguousarray(turns), residual, energy)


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
def _levels_and_scales(data: np.ndarray, cells: int, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Flat, of the code with which `data` starts."""
    end = HEADER_BYTES + cells * TURNS * CELL_PIXELS * bits // 8
    return data[HEADER_BYTES:end], data[end : end + cells * TURNS]


@kernel
def _signs(
    data: np.ndarray, starts: np.ndarray, cells: int, bits: int
) -> tuple[np.ndarray, np.ndarray]:
    signs = np.empty((len(starts), cells, TURNS, CELL_PIXELS // 8), np.uint8)
    blank = np.empty((len(starts), cells * TURNS), np.bool_)
    for n in range(len(starts)):
        levels, scales = _levels_and_scales(data[starts[n] :], cells, bits)
        write_signs(levels, bits, signs[n].ravel())
        for i in range(len(scales)):
            blank[n, i] = scales[i] == 0
    return signs, blank.reshape(-1, cells, TURNS)


@kernel
def _scores(
    data: np.ndarray,
    starts: np.ndarray,
    cells: int,
    bits: int,
    gain: Gains,
    turns: np.ndarray,
    residual: np.ndarray,
    energy: np.ndarray,
) -> np.ndarray:
    scores = np.empty(len(starts), np.float32)
    for n in range(len(starts)):
        levels, scales = _levels_and_scales(data[starts[n] :], cells, bits)
        code = levels.reshape(cells, TURNS, -1), SCALES[scales].reshape(cells, TURNS)
        products, own = multiply_decoded(*code, gain, residual, turns[n])
        scores[n] = standard_score(products, own, energy, turns[n])
    return scores
