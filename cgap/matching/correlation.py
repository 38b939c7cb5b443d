"""The plain correlation of two planes, before any rule is applied. It only ever proposes."""

from typing import NamedTuple

import numpy as np

from cgap.compiled import kernel
from cgap.residuals.grid import BLOCK
from cgap.residuals.quantising import UNIT_LEVEL, Levels


class Correlation(NamedTuple):
    product: float
    variance: float  # for two sensors

    @property
    def score(self) -> float:
        return self.product / self.variance**0.5


def correlation(first: Levels, second: Levels) -> Correlation:
    return Correlation(*_product(first.levels, second.levels, first.deviations * second.deviations))


@kernel
def _product(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    line = np.empty(first.shape[1], np.int32)
    total, variance = 0.0, 1e-30
    for band in range(len(weights)):
        line[:] = 0
        for y in range(band * BLOCK, (band + 1) * BLOCK, 2):
            a, b, c, d = first[y], second[y], first[y + 1], second[y + 1]
            for x in range(len(line)):
                line[x] += np.int16(a[x] * b[x]) + np.int16(c[x] * d[x])
        for block in range(weights.shape[1]):
            run = np.int32(0)
            for x in range(BLOCK):
                run += line[BLOCK * block + x]
            total += weights[band, block] * run
            variance += weights[band, block] ** 2
    return total / UNIT_LEVEL**2, variance * BLOCK**2
