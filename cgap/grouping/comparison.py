"""Compare two fingerprints under the rules of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from cgap.grouping.fingerprint import Fingerprint, cell_products, in_frame
from cgap.grouping.patterns import CellMaps, find_patterns
from cgap.grouping.strength import above_typical, expected_strength
from cgap.grouping.takes import Repeat, find_repeats
from cgap.index.rescoring import standard_score
from cgap.residuals.cells import CELL_PIXELS, block_sums, to_square

# Two bodies of one model share about this much of their pattern.
SAME_MODEL_SHARE = 0.15
# A link needs this share of the score that a true pair would reach...
LEAST_SHARE = 0.35
# ...and this many standard deviations more than a second body would.
ABOVE_SAME_MODEL = 4.25
LEAST_UNMEASURED_SHARE = 0.55
# A score contradicts a link when it falls this many standard deviations short of a true pair's.
SHORTFALL = 4.5
MOST_LEFTOVER = 4.0
# The full comparison can score a little above the plain one.
PLAIN_MARGIN = 0.8
PARTS = 4
SPREAD_BLOCKS = 8
LEAST_SPREAD = 0.8


class Evidence(NamedTuple):
    """Sums over some area of the window; each may be an array over areas."""

    observed: np.ndarray
    expected: np.ndarray
    variance: np.ndarray

    def turned(self, turn: int) -> "Evidence":
        return Evidence(*(np.rot90(grid, turn) for grid in self))


@dataclass(frozen=True)
class Comparison:
    """Scores are in standard deviations of an impostor's."""

    turn: int = 0
    repeats: Sequence[Repeat] = ()
    score: float = 0.0
    expected: float = 0.0  # the score of a true pair of this brightness and texture
    strength: float = 0.0  # as observed in this pair
    spread_score: float = 0.0  # as far as the parts of the window agree on it
    certainty: float = 0.0  # that `expected` is measured rather than assumed, from 0 to 1
    above_typical: float = 1.0  # by how much an assumed strength may be too low
    shared_detail: float = 0.0
    masked: float = 0.0  # share of the window left out for a shared pattern
    pattern: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), bool))  # a grid
    parts: Evidence | None = None  # over a 4 x 4 grid, in the first fingerprint's frame

    @property
    def share(self) -> float:
        return self.score / self.expected if self.expected > 0 else 0.0

    @property
    def has_copy(self) -> bool:
        return any(repeat.is_copy for repeat in self.repeats)

    @property
    def beyond_same_model(self) -> bool:
        margin = self.score - SAME_MODEL_SHARE * self.expected
        return self.share >= LEAST_SHARE and margin >= ABOVE_SAME_MODEL

    @property
    def reach(self) -> float:
        """The highest threshold that its score passes, also as spread over the window."""
        # A fingerprint covers the frame; what only some blocks show is something in the picture.
        return min(self.score, self.spread_score / LEAST_SPREAD)

    @property
    def rests_on_content(self) -> bool:
        return self.shared_detail > max(MOST_LEFTOVER, self.score / 2)

    @property
    def may_name_a_camera(self) -> bool:
        """With no measure of a camera's strength, its twin may be the strongest there is."""
        return self.certainty > 0 or self.share >= LEAST_UNMEASURED_SHARE * self.above_typical

    def links(self, threshold: float) -> bool:
        """Whether both come from one sensor."""
        return self.reach >= threshold and self.beyond_same_model and not self.rests_on_content


def contradicts(score: np.ndarray | float, expected: np.ndarray | float) -> np.ndarray:
    return np.logical_and(score < LEAST_SHARE * expected, expected - score > SHORTFALL)


def plain_score(first: Fingerprint, second: Fingerprint, turn: int) -> float:
    """The exact correlation in standard deviations, before any rule is applied."""
    return standard_score(first.products(second, turn), first.energy, second.energy, turn)


def compare(first: Fingerprint, second: Fingerprint, turn: int) -> Comparison:
    """Is `first` the sensor of `second` after `turn` quarter turns anticlockwise?"""
    repeats = find_repeats(first, second, turn)
    if repeats:
        if set(second.counted) - {repeat.second for repeat in repeats}:
            second = second.without(repeat.second for repeat in repeats)
        elif set(first.counted) - {repeat.first for repeat in repeats}:
            first = first.without(repeat.first for repeat in repeats)
        else:
            return Comparison(turn, repeats)
    cells = min(first.cells, second.cells)
    a, b = first.sketch[:cells], second.sketch[:cells]
    per_cell = (
        first.products(second, turn),
        _paired(first.signal, second.signal, turn),
        _paired(first.energy, second.energy, turn),
        cell_products(a, b, turn),
        cell_products(a * a, b * b, turn),
    )
    found = weigh(CellMaps(*map(to_square, per_cell)), *expected_strength(first, second))
    allowance = above_typical(first.response, second.response)
    return replace(found, turn=turn, repeats=repeats, above_typical=allowance)


def weigh(maps: CellMaps, strength: float, certainty: float) -> Comparison:
    """Score what is left once shared patterns are masked."""
    patterns = find_patterns(maps)
    products, unit, variance = (grid * ~patterns.suspect for grid in maps[:3])
    if not unit.any():
        return Comparison(masked=1.0, pattern=patterns.certain)
    # The scatter of cells around the fit measures the null where it is wider than modelled.
    misfit = products - unit * (products.sum() / unit.sum())
    deviation = np.sqrt(max(np.square(misfit).sum(), variance.sum()))
    block_deviation = np.sqrt(np.square(block_sums(misfit, SPREAD_BLOCKS)).sum())
    scaled = (products, unit * strength, variance * (deviation**2 / variance.sum()))
    return Comparison(
        score=float(products.sum() / deviation),
        expected=float(strength * unit.sum() / deviation),
        strength=float(products.sum() / unit.sum()),
        spread_score=float(products.sum() / max(deviation, block_deviation)),
        certainty=certainty,
        shared_detail=patterns.leftover,
        masked=float(patterns.suspect.mean()),
        pattern=patterns.certain,
        parts=Evidence(*(block_sums(grid, PARTS) for grid in scaled)),
    )


def _paired(first: np.ndarray, second: np.ndarray, turn: int) -> np.ndarray:
    cells = min(len(first), len(second))
    return CELL_PIXELS * first[:cells] * in_frame(second, cells, turn)
