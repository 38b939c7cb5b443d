"""A residual laid on a frame's grid, and sums of such."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cgap.compiled import kernel
from cgap.matching.predictor import predicted_signal
from cgap.matching.transform import Warp
from cgap.residuals.content import SKETCH_STEP
from cgap.residuals.grid import BLOCK, block_means
from cgap.residuals.residual import Residual


class Sums(NamedTuple):
    """The squares are of each residual alone, so what is left of a squared sum lies between them."""

    values: np.ndarray
    sketch: np.ndarray
    signal: np.ndarray  # this and the rest by block
    value_squares: np.ndarray
    sketch_squares: np.ndarray
    signal_squares: np.ndarray

    @classmethod
    def of(cls, residual: Residual, warp: Warp) -> "Sums":
        values = warp.values(residual.values())
        sketch = warp.map(residual.sketch(), SKETCH_STEP).astype(np.float32)
        # Print has more bright than dark detail, whatever it says, so each block's mean goes.
        means = block_means(sketch, BLOCK // SKETCH_STEP)
        sketch -= cv2.resize(means, sketch.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        signal = warp.map(predicted_signal(residual), BLOCK) * np.float32(warp.bandwidth)
        squares = block_products(values, values), sketch_products(sketch, sketch), signal**2
        return cls(values, sketch, signal, *squares)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)

    def plus(self, added: Sequence["Sums"] = (), removed: Sequence["Sums"] = ()) -> "Sums":
        total, steps = self, [(np.add, a) for a in added] + [(np.subtract, r) for r in removed]
        for operation, other in steps:
            outs = [None] * len(self) if total is self else total
            total = Sums(*map(operation, total, other, outs))
        return total


def sketch_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return block_products(first, second, BLOCK // SKETCH_STEP)


def block_products(first: np.ndarray, second: np.ndarray, side: int = BLOCK) -> np.ndarray:
    return _block_products(first, second, side)


@kernel
def _block_products(first: np.ndarray, second: np.ndarray, side: int) -> np.ndarray:
    height, width = first.shape
    products = np.empty((height // side, width // side), np.float32)
    line = np.empty(width, np.float32)
    for band in range(len(products)):
        line[:] = 0
        for y in range(band * side, (band + 1) * side):
            a, b = first[y], second[y]
            for x in range(width):
                line[x] += np.float32(a[x] * b[x])
        _sum_runs(line, products[band])
    return products


@kernel
def band_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(3, 2, rows, columns): by block, their product and each one's square, low band then high.

    The low band is what the means of 2 x 2 values hold: a quarter of the frequencies.
    """
    height, width = first.shape
    sums = np.empty((3, 2, height // BLOCK, width // BLOCK), np.float32)
    whole, low = np.empty((3, width), np.float32), np.empty((3, width // 2), np.float32)
    for band in range(height // BLOCK):
        whole[:], low[:] = 0, 0
        for y in range(band * BLOCK, (band + 1) * BLOCK, 2):
            a, below_a, b, below_b = first[y], first[y + 1], second[y], second[y + 1]
            _add_products(whole[0], a, b, below_a, below_b)
            _add_products(whole[1], a, a, below_a, below_a)
            _add_products(whole[2], b, b, below_b, below_b)
            _add_low_products(low[0], a, b, below_a, below_b)
            _add_low_products(low[1], a, a, below_a, below_a)
            _add_low_products(low[2], b, b, below_b, below_b)
        for kind in range(3):
            _sum_runs(low[kind], sums[kind, 0, band])
            _sum_runs(whole[kind], sums[kind, 1, band])
    sums[:, 0] /= 4
    sums[:, 1] -= sums[:, 0]
    return sums


@kernel
def _add_products(
    line: np.ndarray, a: np.ndarray, b: np.ndarray, below_a: np.ndarray, below_b: np.ndarray
) -> None:
    for x in range(len(line)):
        line[x] += a[x] * b[x] + below_a[x] * below_b[x]


@kernel
def _add_low_products(
    line: np.ndarray, a: np.ndarray, b: np.ndarray, below_a: np.ndarray, below_b: np.ndarray
) -> None:
    for x in range(len(line)):
        first = a[2 * x] + a[2 * x + 1] + below_a[2 * x] + below_a[2 * x + 1]
        line[x] += first * (b[2 * x] + b[2 * x + 1] + below_b[2 * x] + below_b[2 * x + 1])


@kernel
def _sum_runs(line: np.ndarray, sums: np.ndarray) -> None:
    run = np.uint32(len(line) // len(sums))
    for block in range(np.uint32(len(sums))):
        total = np.float32(0)
        for offset in range(run):
            total += line[np.uint64(block * run + offset)]
        sums[block] = total
