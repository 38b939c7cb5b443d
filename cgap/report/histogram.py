"""The geometry of the score plots."""

from typing import NamedTuple

import numpy as np

BINS = 48
HIGHEST_PCE = 1e5
TICKS = (1, 10, 100, 1000, 10_000, 100_000)


class Bar(NamedTuple):
    """In shares of the plot's width and height."""

    left: float
    bottom: float
    height: float
    verdict: str
    photos: int


def position(pce: float | np.ndarray) -> np.ndarray:
    """From 0 to 1 on a logarithmic axis, whose ends collect everything beyond them."""
    return np.log(np.clip(pce, 1, HIGHEST_PCE)) / np.log(HIGHEST_PCE)


def histogram(pce_by_verdict: dict[str, np.ndarray]) -> list[Bar]:
    """Stacked bars of logarithmic height, so that a few matches show beside a million others."""
    counts = {
        verdict: np.histogram(position(pce), BINS, (0, 1))[0]
        for verdict, pce in pce_by_verdict.items()
    }
    totals = np.sum(list(counts.values()), axis=0)
    per_photo = np.log1p(totals) / np.log1p(max(totals.max(), 1)) / np.maximum(totals, 1)
    bars, bottoms = [], np.zeros(BINS)
    for verdict, row in counts.items():
        heights = row * per_photo
        bars += [
            Bar(b / BINS, bottoms[b], heights[b], verdict, int(row[b])) for b in row.nonzero()[0]
        ]
        bottoms += heights
    return bars
