"""A residual laid on a frame's grid, and sums of such."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cgap.compiled import kernel
from cgap.matching.predictor import SHRUNK, predicted_signal, retention
from cgap.matching.transform import Transform
from cgap.residuals.content import SKETCH_STEP
from cgap.residuals.grid import BLOCK, Frame, block_means
from cgap.residuals.residual import Residual

# A JPEG step of about quality 85, and the cycles a pixel up to which the PRNU outlasts it.
COARSE_STEP, OUTLASTING = 7.0, 0.33
TAPS = np.arange(-3, 4)


class Sums(NamedTuple):
    """The squares are of each residual alone, so a squared sum less them is what they share."""

    values: np.ndarray
    sketch: np.ndarray
    signal: np.ndarray  # this and the rest by block
    focus: np.ndarray
    value_squares: np.ndarray
    sketch_squares: np.ndarray
    signal_squares: np.ndarray

    @classmethod
    def of(cls, residual: Residual, transform: Transform, frame: Frame) -> "Sums":
        warp = transform.warp(residual.frame, frame)
        scale = max(transform.scale)
        values, weight = warp.values(_softened(residual, scale)), weight_of(residual, scale)
        if weight != 1:
            values *= np.float32(weight)
        sketch = warp.map(residual.sketch(), SKETCH_STEP).astype(np.float32)
        # Print has more bright than dark detail, whatever it says, so each block's mean goes.
        means = block_means(sketch, BLOCK // SKETCH_STEP)
        sketch -= cv2.resize(means, sketch.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        kept = warp.bandwidth * warp.amplitude * retention(residual, scale)
        signal = warp.map(predicted_signal(residual), BLOCK) * np.float32(kept * weight)
        return cls(
            values,
            sketch,
            signal,
            warp.map(residual.focus(), BLOCK).astype(np.float32),
            block_products(values, values),
            sketch_products(sketch, sketch),
            signal**2,
        )

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)

    def plus(self, added: Sequence["Sums"] = (), removed: Sequence["Sums"] = ()) -> "Sums":
        total, steps = self, [(np.add, a) for a in added] + [(np.subtract, r) for r in removed]
        for operation, other in steps:
            outs = [None] * len(self) if total is self else total
            total = Sums(*map(operation, total, other, outs))
        return total


def weight_of(residual: Residual, scale: float) -> float:
    """A shrunk copy has lost part of its signal, and would dilute a fingerprint at full weight."""
    return 1.0 if scale > SHRUNK else retention(residual, scale)


def _softened(residual: Residual, scale: float) -> np.ndarray:
    """The finest noise of a shrunk and coarsely saved copy is mostly the JPEG's own."""
    values = residual.values()
    if scale > SHRUNK or residual.jpeg_step < COARSE_STEP:
        return values
    cutoffs = (min(2 * OUTLASTING * step, 1) for step in residual.frame.step)
    across, down = (np.sinc(cutoff * TAPS) * np.sinc(TAPS / 4) for cutoff in cutoffs)
    soft = cv2.sepFilter2D(values, -1, across, down)
    return soft * np.float32(cv2.norm(values) / (cv2.norm(soft) + 1e-20))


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
def _sum_runs(line: np.ndarray, sums: np.ndarray) -> None:
    run = np.uint32(len(line) // len(sums))
    for block in range(np.uint32(len(sums))):
        total = np.float32(0)
        for offset in range(run):
            total += line[np.uint64(block * run + offset)]
        sums[block] = total
