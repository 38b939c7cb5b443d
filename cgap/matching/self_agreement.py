"""What the members of one fingerprint share among themselves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgap.caching import BoundedCache
from cgap.matching.bands import Bands, split_bands
from cgap.matching.echoes import CrossCorrelation, Echoes
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.predictor import Strength
from cgap.matching.print_marks import Clumping, clumping
from cgap.matching.shared_content import BlockMaps, find_shared_content
from cgap.matching.sums import Sums, block_products, sketch_products
from cgap.residuals.content import SKETCH_STEP
from cgap.residuals.grid import BLOCK
from cgap.residuals.spectrum import null_variance

# The halves are taken from the first so many members.
COUNTS = (2, 3, 5, 8, 16)
FEWEST_TO_OUTVOTE, MEDIAN_SHARE = 8, 0.6

# About what a key holds, beside the residuals.
KEY_BYTES = 4096

_halves, _measures = BoundedCache(192 << 20), BoundedCache(8 << 20)


class Halves(NamedTuple):
    """Two halves of a fingerprint's members, and what they share."""

    halves: tuple[Fingerprint, ...] = ()
    echoes: tuple[Echoes, ...] = ()
    bands: Bands = Bands()
    clumping: Clumping = Clumping()
    are_clean: bool = True  # nothing at all echoes, not even between a few members

    @property
    def nbytes(self) -> int:
        return sum(half.summary.packed.nbytes for half in self.halves)


class OwnMeasure(NamedTuple):
    energy: np.ndarray  # of each block of the sum
    strength: Strength
    mask: np.ndarray  # the blocks in which its members share content

    @property
    def nbytes(self) -> int:
        return self.energy.nbytes + self.mask.nbytes + KEY_BYTES


def own_measure(fingerprint: Fingerprint) -> OwnMeasure:
    sums, count = fingerprint.sums, len(fingerprint.counted)
    if count < 2:
        return OwnMeasure(sums.value_squares, Strength(), np.zeros(sums.signal.shape, bool))
    return _measures.get(fingerprint.key, lambda: _measured(sums, count))


def _measured(sums: Sums, count: int) -> OwnMeasure:
    energy = block_products(sums.values, sums.values)
    maps = BlockMaps(
        (energy - sums.value_squares) / 2,
        np.maximum(sums.signal**2 - sums.signal_squares, 0) * np.float32(BLOCK**2 / 2),
        pair_variance(sums.value_squares, count, BLOCK),
        (sketch_products(sums.sketch, sums.sketch) - sums.sketch_squares) / 2,
        pair_variance(sums.sketch_squares, count, BLOCK // SKETCH_STEP),
    )
    shared = find_shared_content(maps)
    mask = shared.mask & shared.is_certain
    strength = Strength.measured(*(float(grid[~mask].sum()) for grid in maps[:3]))
    return OwnMeasure(energy, strength, mask)


def pair_variance(squares: np.ndarray, count: int, side: int) -> np.ndarray:
    """Of the products of all pairs of unrelated members. Unlike members give less than this."""
    return squares**2 * np.float32((count - 1) / count / 2 / side**2)


def halves(fingerprint: Fingerprint) -> Halves:
    """Of its first members only, so that the answer lasts while the fingerprint grows."""
    members = fingerprint.counted
    if len(members) < 2:
        return Halves()
    first = fingerprint.only(members[: max(count for count in COUNTS if count <= len(members))])

    def correlate() -> Halves:
        both = tuple(first.only(first.members[n::2]) for n in (0, 1))
        a, b = (half.sums.values for half in both)
        variance = null_variance(first.frame.step) * block_products(a, a) * block_products(b, b)
        echoes = CrossCorrelation(a, b).find_echoes(first.frame)
        shared = tuple(
            one for one in echoes if one.is_documented or in_most(first, a + b, one.shifts)
        )
        unit = np.maximum(both[0].sums.signal * both[1].sums.signal, 0)
        clumps = clumping(a, b, unit * np.float32(abs(np.vdot(a, b)) / (unit.sum() + 1e-20)))
        bands = split_bands(both[0], both[1], variance / BLOCK**2)
        return Halves(both, shared, bands, clumps, not echoes)

    return _halves.get(first.key, correlate)


def in_most(group: Fingerprint, values: np.ndarray, shifts: Sequence[tuple[float, float]]) -> bool:
    """Whether `values` correlates at these shifts with most members, as far as can be told.

    Grain echoes in every member. A scene that moves between frames does so in a few.
    """
    if len(group.counted) < FEWEST_TO_OUTVOTE:
        return True
    whole = np.array(shifts, int)
    moved = sum(np.roll(values, shift, (0, 1)) for shift in (*whole, *-whole))
    members = group.counted[: COUNTS[-1]]
    heights = [np.vdot(group.only([member]).sums.values, moved) for member in members]
    mean = max(np.mean(heights), np.vdot(group.sums.values, moved) / len(group.counted))
    return bool(np.median(heights) > MEDIAN_SHARE * mean)
