"""Notice photos that repeat one picture: copies, bursts and tripod shots.

Their residuals correlate through the scene, whatever camera took them, so they are one piece of
evidence and never evidence for each other.
"""

from typing import NamedTuple

import numpy as np

from cgap.matching.shared_content import part_sums
from cgap.matching.sums import Sums, block_products, sketch_products
from cgap.matching.warp import Warp
from cgap.residuals.grid import BLOCK
from cgap.residuals.residual import Residual

SAMPLED_ROWS = 12
# Correlations. Either of the first two makes a pair worth a closer look.
SIMILAR_LAYOUT, SIMILAR_NOISE = 0.22, 0.3
SAME_LAYOUT, SAME_NOISE, COPY_NOISE = 0.75, 0.4, 0.7
# A shrunk copy has only part of the band, but less than this much proves too little.
LEAST_BAND = 0.5
# A coarse JPEG of a plain wall keeps only this much, but it keeps some of all three.
TRACE_OF_DETAIL, TRACE_OF_NOISE = 0.1, 0.06
# In standard deviations.
LEAST_AGREEMENT, BEYOND_CHANCE = 4.0, 3.0
PARTS, MOST_PARTS, QUIET_SHARE = 4, 0.6, 0.07


class Signatures(NamedTuple):
    """For each of some photos, two short unit vectors whose products pick the pairs to look at."""

    layouts: np.ndarray
    noises: np.ndarray
    areas: np.ndarray  # the blocks that it covers

    @classmethod
    def of(cls, residual: Residual, warp: Warp, values: np.ndarray) -> "Signatures":
        layout = warp.map(residual.layout(), BLOCK).astype(np.float32)
        parts = layout.reshape(1, -1), values[:: len(values) // SAMPLED_ROWS].reshape(1, -1)
        layouts, noises = (part / (np.linalg.norm(part) + np.float32(1e-20)) for part in parts)
        return cls(layouts, noises, np.count_nonzero(layouts, axis=1) + 1e-9)

    @property
    def nbytes(self) -> int:
        return self.layouts.nbytes + self.noises.nbytes


class Likeness(NamedTuple):
    is_same_picture: bool = False
    is_copy: bool = False  # the noise repeats too, so both come from one exposure


def worth_a_look(first: Signatures, second: Signatures) -> list[tuple[int, int, float]]:
    """Their places, and the correlation of their layouts where both have one."""
    ratios = np.divide.outer(first.areas, second.areas)
    inside = np.sqrt(np.maximum(ratios, 1 / ratios))
    layouts, noises = (inside * (a @ b.T) for a, b in zip(first[:2], second[:2], strict=True))
    similar = max(SIMILAR_LAYOUT, BEYOND_CHANCE / first.layouts.shape[1] ** 0.5)
    pairs = np.argwhere((layouts > similar) | (noises > SIMILAR_NOISE))
    return [(a, b, float(layouts[a, b])) for a, b in pairs.tolist()]


def likeness(first: Sums, second: Sums, layout: float, band: float = 1.0) -> Likeness:
    """Of two single residuals in one frame. `band` is the share of frequencies that both have."""
    energy = np.sqrt(first.value_squares * second.value_squares)
    common = energy > 0
    if not common.any():
        return Likeness()
    # Where the signal is strongest, noise outweighs the scene most.
    signal = first.signal * second.signal
    quiet = common & (signal >= np.quantile(signal[common], 1 - QUIET_SHARE))
    noise = block_products(first.values, second.values)[quiet].sum() / energy[quiet].sum()
    # Strong grain alone can make two pictures' noise alike, but not their layouts.
    # A concealed residual has neither a layout nor a sketch.
    has_layouts = first.sketch_squares.any() and second.sketch_squares.any()
    noise *= layout > SIMILAR_LAYOUT or not has_layouts
    is_same = noise > SAME_NOISE or layout > SAME_LAYOUT
    is_same = is_same or (noise > TRACE_OF_NOISE and _same_detail(first, second, common))
    return Likeness(bool(is_same), bool(noise > COPY_NOISE * max(band, LEAST_BAND) ** 0.5))


def _same_detail(first: Sums, second: Sums, common: np.ndarray) -> bool:
    """In most parts of the frame, as a stamp or a printed form is not."""
    maps = sketch_products(first.sketch, second.sketch), first.sketch_squares, second.sketch_squares
    agreement, own, other = (part_sums(grid * common, PARTS) for grid in maps)
    visible = np.sqrt(own * other)
    chance = sketch_products(first.sketch**2, second.sketch**2).sum()
    is_clear = agreement.sum() > LEAST_AGREEMENT * np.sqrt(chance + 1)
    shares = agreement[visible > 0] / visible[visible > 0]
    return bool(is_clear and np.quantile(shares, 1 - MOST_PARTS) > TRACE_OF_DETAIL)
