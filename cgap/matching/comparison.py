"""Compare a residual with a fingerprint: the one place where a score is made."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from cgap.matching.echoes import Artefact, CrossCorrelation, presumed_echoes
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.near_duplicates import likeness, worth_a_look
from cgap.matching.predictor import pair_strength
from cgap.matching.self_agreement import halves, own_strength
from cgap.matching.shared_content import BlockMaps, find_shared_content, part_sums
from cgap.matching.sums import band_products, sketch_products
from cgap.matching.transform import Transform
from cgap.residuals.grid import BLOCK
from cgap.residuals.residual import Residual

SPREAD_PARTS = 8
# The full comparison can score a little above the index's plain correlation.
PLAIN_MARGIN = 0.6
# A residual is not quite white, which widens null distributions by about this variance.
NULL_VARIANCE = 1.1
# No threshold is lower, so no echo is sought below it.
LEAST_SCORE_FOR_ECHOES = 4.5
# A block with this many visible details in 16 is in focus.
DETAILED = 2


class NearDuplicate(NamedTuple):
    first: Member
    second: Member
    is_copy: bool


class Blocks(NamedTuple):
    """Maps over the fingerprint's blocks, or sums over some of them."""

    observed: np.ndarray
    predicted: np.ndarray  # for a true photo
    variance: np.ndarray  # for a photo from another sensor

    def total(self, where: np.ndarray | bool = True) -> tuple[float, float]:
        """The observed and the predicted score."""
        observed, predicted, variance = (float(grid.sum(where=where)) for grid in self)
        deviation = variance**0.5 + 1e-20
        return observed / deviation, predicted / deviation


@dataclass(frozen=True)
class Evidence:
    """Scores are in standard deviations of an impostor's. Near-duplicates have been left out."""

    transform: Transform
    tries: int = 1  # the transforms of which this was the best
    near_duplicates: tuple[NearDuplicate, ...] = ()
    score: float = 0.0
    predicted: float = 0.0  # the score of a true photo of this brightness and texture
    strength: float = 0.0  # as observed in this pair
    is_measured: bool = False  # `predicted` rests on the camera's own photos
    spread_score: float = 0.0  # as far as the parts of the frame agree on it
    shares_content: bool = False  # some blocks were left out for it
    shared_detail: float = 0.0  # in the other blocks
    artefacts: tuple[Artefact, ...] = ()
    blocks: Blocks | None = None
    low_band: Blocks | None = None
    detailed: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), bool))
    covered: tuple[slice, ...] = ()  # the blocks on which the photo lies

    @property
    def pce(self) -> float:
        """The peak-to-correlation energy, with its sign."""
        return self.score * abs(self.score)

    @property
    def share(self) -> float:
        return self.score / self.predicted if self.predicted > 0 else 0.0

    @property
    def has_copy(self) -> bool:
        return any(pair.is_copy for pair in self.near_duplicates)


def compare(
    residual: Residual | Fingerprint,
    fingerprint: Fingerprint,
    transform: Transform = Transform(),  # noqa: B008
    *,
    tries: int = 1,
    seek_echoes: bool = True,
) -> Evidence:
    """Is `residual`, which may be a sum of several, from this sensor if it lies as given?"""
    own = Fingerprint.of(residual) if isinstance(residual, Residual) else residual
    placed = own.moved(transform, fingerprint.frame)
    pairs = find_near_duplicates(placed, fingerprint)
    originals = dict(zip(placed.members, own.members, strict=True))
    found = Evidence(transform, tries, tuple(p._replace(first=originals[p.first]) for p in pairs))
    if not (apart := set_apart(placed, fingerprint, pairs)):
        return found
    found = _weighed(found, *apart)
    if not seek_echoes or found.score < LEAST_SCORE_FOR_ECHOES:
        return found
    return replace(found, artefacts=_artefacts(*apart, (own, fingerprint), found.score))


def find_near_duplicates(first: Fingerprint, second: Fingerprint) -> list[NearDuplicate]:
    """Among the members of two fingerprints in one frame."""
    signatures = ([side.signature(member) for member in side.members] for side in (first, second))
    pairs = {
        (a, b): True
        for a, b in product(first.members, second.members)
        if a.residual is b.residual or (a.sha256 and a.sha256 == b.sha256)
    }
    for row, column, layout in worth_a_look(*signatures):
        a, b = first.members[row], second.members[column]
        if (a, b) not in pairs:
            alike = likeness(first.only([a]).sums, second.only([b]).sums, layout)
            if alike.is_same_picture:
                pairs[a, b] = alike.is_copy
    return [NearDuplicate(*pair, is_copy) for pair, is_copy in pairs.items()]


def set_apart(
    first: Fingerprint, second: Fingerprint, pairs: list[NearDuplicate]
) -> tuple[Fingerprint, Fingerprint] | None:
    """With one side of each pair left out; None if nothing would remain."""
    if not pairs:
        return first, second
    if set(second.counted) - {pair.second for pair in pairs}:
        return first, second.without(pair.second for pair in pairs)
    if set(first.counted) - {pair.first for pair in pairs}:
        return first.without(pair.first for pair in pairs), second
    return None


def _weighed(found: Evidence, first: Fingerprint, second: Fingerprint) -> Evidence:
    a, b = first.sums, second.sums
    products, *energies = band_products(a.values, b.values)
    # The low band has a quarter of a block's values, and the high band the rest.
    counts = np.array([1, 3], np.float32)[:, None, None] * (BLOCK**2 / 4)
    variances = np.maximum(energies[0] * energies[1], 0) * (NULL_VARIANCE / counts)
    (first_strength, first_mask), (second_strength, second_mask) = (
        own_strength(sums, energy.sum(axis=0), len(side.counted))
        for side, sums, energy in zip((first, second), (a, b), energies, strict=True)
    )
    maps = BlockMaps(
        products.sum(axis=0),
        np.maximum(a.signal * b.signal, 0) * BLOCK**2,
        variances.sum(axis=0),
        sketch_products(a.sketch, b.sketch),
        sketch_products(a.sketch**2, b.sketch**2),
    )
    shared = find_shared_content(maps)
    kept = ~(shared.mask | first_mask | second_mask)
    observed, unit, variance = (grid * kept for grid in maps[:3])
    if not (unit.any() and variance.any()):
        return replace(found, shares_content=shared.is_certain)
    # The scatter of blocks around the fit measures the null where it is wider than modelled.
    strength = float(observed.sum() / unit.sum())
    misfit = observed - unit * strength
    widening = max(float(np.square(misfit).sum() / variance.sum()), 1)
    due = unit * pair_strength(first_strength, second_strength)
    blocks = Blocks(observed, due, variance * widening)
    score, predicted = blocks.total()
    spread = np.square(part_sums(misfit, SPREAD_PARTS)).sum() / blocks.variance.sum()
    rows, columns = (np.flatnonzero(a.signal.any(axis)) for axis in (1, 0))
    return replace(
        found,
        score=score,
        predicted=predicted,
        strength=strength,
        is_measured=len(first.counted) + len(second.counted) > 2,
        spread_score=score / max(float(spread), 1) ** 0.5,
        shares_content=shared.is_certain,
        shared_detail=shared.leftover,
        blocks=blocks,
        low_band=Blocks(products[0] * kept, due, variances[0] * kept * widening),
        detailed=a.sketch_squares >= DETAILED * len(first.counted),
        covered=np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1],
    )


def _artefacts(
    first: Fingerprint, second: Fingerprint, wholes: tuple[Fingerprint, Fingerprint], score: float
) -> tuple[Artefact, ...]:
    """`wholes` are the two as they were given, whose own echoes are known from earlier calls."""
    own = halves(wholes[1])
    frames = [member.residual.frame for side in wholes for member in side.counted]
    echoes = {*own.echoes, *presumed_echoes(second.frame, frames)}
    # A pattern that gave this score would have shown more clearly among the members.
    if not echoes and own.score > score and len(wholes[1].counted) > 2:
        return ()
    cross = CrossCorrelation(first.sums.values, second.sums.values)
    echoes.update(cross.find_echoes(second.frame))
    # As a share of the peak, since masked blocks count in the echoes but not in the score.
    scale = score / max(cross.peak, score)
    artefacts = (cross.artefact(one) for one in sorted(echoes))
    return tuple(Artefact(one.score * scale, one.deviation) for one in artefacts)
