"""Split a correlation into bands. A sensor's pattern shows in all of them.

What the bodies of one model share tends to run one way, or to grow toward the highest frequencies,
which editing and compression take first. So a true photo correlates as well across as down, and
holds as much of its score in the low band as the camera's own photos do among themselves.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cgap.matching import fitted
from cgap.matching.self_agreement import pair_variance
from cgap.matching.sums import Sums, block_products
from cgap.residuals.grid import BLOCK

ACROSS_LESS_DOWN = np.array([[0, -0.5, 0], [0.5, 0, 0.5], [0, -0.5, 0]], np.float32)


class LowBand(NamedTuple):
    """The share of a correlation that lies below a quarter cycle a pixel."""

    share: float
    deviation: float

    @classmethod
    def of(cls, low: float, whole: float, low_variance: float, variance: float) -> "LowBand":
        if whole <= 0:
            return cls(0.0, np.inf)
        share, high_variance = float(np.clip(low / whole, 0, 1)), max(variance - low_variance, 0)
        scatter = low_variance * (1 - share) ** 2 + high_variance * share**2
        return cls(low / whole, float(scatter**0.5 / whole))


class Tilt(NamedTuple):
    observed: LowBand
    predicted: LowBand


def tilt_of(
    sides: tuple[tuple[Sums, int], ...], products: np.ndarray, variance: np.ndarray
) -> Tilt | None:
    """`sides` are two sums with their counts of members, and the maps are of their product.

    None where the grid holds nothing but low frequencies.
    """
    (a, _), (b, _) = sides
    if not b.low.size:
        return None
    kept = variance > 0
    low, *energies = (_products(*pair) * kept for pair in ((a, b), (a, a), (b, b)))
    low_variance = (energies[0] * energies[1]).sum() / (BLOCK // 2) ** 2
    observed = LowBand.of(low.sum(), products.sum(), low_variance, variance.sum())
    own = [LowBand(fitted.LOW_BAND_SHARE, fitted.LOW_BAND_SPREAD)]
    for (sums, count), energy in zip(sides, energies, strict=True):
        if count > 1:
            whole = block_products(sums.values, sums.values) - sums.value_squares
            crossed = (energy - sums.low_squares)[kept].sum() / 2, whole[kept].sum() / 2
            variances = (
                pair_variance(squares[kept], count, side).sum()
                for squares, side in ((sums.low_squares, BLOCK // 2), (sums.value_squares, BLOCK))
            )
            own.append(LowBand.of(*crossed, *variances))
    shares, deviations = np.array(own).T
    share = max(float(np.average(shares, weights=deviations**-2)), fitted.LEAST_LOW_BAND_SHARE)
    return Tilt(observed, LowBand(share, float((deviations**-2).sum() ** -0.5)))


def streakiness(first: Sums, second: Sums, variance: np.ndarray) -> float:
    """The score one value across, less that one value down. `variance` is their product's."""
    moved = cv2.filter2D(second.values, -1, ACROSS_LESS_DOWN)
    products = block_products(first.values, moved)[variance > 0]
    return float(products.sum() / np.sqrt(variance.sum()))


def _products(first: Sums, second: Sums) -> np.ndarray:
    return block_products(first.low, second.low, BLOCK // 2)
