"""Compare a residual with a fingerprint: the one place where a score is made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from cgap.caching import cached
from cgap.matching.bands import Bands, split_bands
from cgap.matching.correlation import correlation
from cgap.matching.echoes import Artefact, CrossCorrelation, Echoes, presumed_echoes
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.near_duplicates import likeness, worth_a_look
from cgap.matching.predictor import pair_strength
from cgap.matching.print_marks import Clumping, clumping
from cgap.matching.self_agreement import Halves, halves, in_most, own_measure
from cgap.matching.shared_content import BlockMaps, find_shared_content, part_sums
from cgap.matching.sums import block_products, sketch_products
from cgap.matching.transform import Transform
from cgap.residuals.grid import BLOCK, Frame
from cgap.residuals.residual import Residual
from cgap.residuals.spectrum import null_variance

SPREAD_PARTS = 8
# The full comparison can score a little above the index's plain correlation.
PLAIN_MARGIN = 0.6
# What it takes for a fingerprint's own members to show that a photo's score is free of echoes.
FEWEST_TO_VOUCH, VOUCHING_SCORE, VOUCHING_SHARE = 4, 12.0, 0.45
FREE_OF_GRAIN_SCORE = 20.0
# No threshold is lower, so a lower score is not split into bands.
LEAST_SCORE = 3.5
# A subject is in focus where this share of the blocks around is sharp.
FOCUS_NEIGHBOURHOOD, LEAST_FOCUS = 5, 0.22
# JPEG distorts a tile differently at each place on its grid, and alike in every photo.
TILE_LEFTOVER = 0.1


class NearDuplicate(NamedTuple):
    first: Member
    second: Member
    is_copy: bool

    @property
    def is_one_file(self) -> bool:
        """As when a member is judged against the rest of its own fingerprint."""
        return bool(self.first.path) and self.first.path == self.second.path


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

    fingerprint: Fingerprint = field(repr=False)
    frame: Frame  # the photo's
    transform: Transform
    tries: int = 1  # the transforms of which this was the best
    near_duplicates: tuple[NearDuplicate, ...] = ()
    score: float = 0.0
    predicted: float = 0.0  # the score of a true photo of this brightness and texture
    least_predicted: float = 0.0  # the same if the measure of the camera was too high; 0 with none
    strength: float = 0.0  # as observed in this pair
    is_measured: bool = False  # `predicted` rests on the camera's own photos
    leftover: float = 0.0  # what removed tiles may have left of their own score
    spread_score: float = 0.0  # as far as the parts of the frame agree on it
    shares_content: bool = False  # some blocks were left out for it
    masked: float = 0.0  # their share
    shared_detail: float = 0.0  # in the other blocks
    has_clip: bool = False
    blocks: Blocks | None = None
    photo: Fingerprint | None = field(default=None, repr=False)  # as it was given
    sides: tuple[Fingerprint, ...] = field(default=(), repr=False)  # as they were multiplied

    # What follows costs more than all of the above, and only some decisions ask for it.

    @cached
    def artefacts(self) -> tuple[Artefact, ...]:
        return _artefacts(self) if self.sides else ()

    @cached
    def bands(self) -> Bands:
        if not self.blocks or self.score < LEAST_SCORE:
            return Bands()
        return split_bands(self.sides[0], self.sides[1], self.blocks.variance)

    @cached
    def clumping(self) -> Clumping:
        if not self.blocks or self.score < LEAST_SCORE:
            return Clumping()
        first, second = (side.sums.values for side in self.sides)
        return clumping(first, second, self.blocks.predicted * np.float32(self.share))

    @property
    def pce(self) -> float:
        """The peak-to-correlation energy, with its sign."""
        return self.score * abs(self.score)

    @property
    def share(self) -> float:
        return self.score / self.predicted if self.predicted > 0 else 0.0

    def sharpest(self, share: float) -> np.ndarray:
        """The blocks that are most in focus, which hold this share of the variance."""
        assert self.blocks
        photo = self.sides[0]
        focus = cv2.blur(photo.sums.focus / len(photo.counted), (FOCUS_NEIGHBOURHOOD,) * 2)
        order = np.argsort(-focus, axis=None, kind="stable")
        held = self.blocks.variance.ravel()[order].cumsum()
        least = focus.ravel()[order[np.searchsorted(held, share * held[-1])]]
        return focus >= max(least, LEAST_FOCUS)

    @property
    def has_copy(self) -> bool:
        return any(pair.is_copy for pair in self.near_duplicates)


def compare(
    residual: Residual | Fingerprint,
    fingerprint: Fingerprint,
    transform: Transform = Transform(),  # noqa: B008
    *,
    tries: int = 1,
) -> Evidence:
    """Is `residual`, which may be a sum of several, from this sensor if it lies as given?"""
    own = Fingerprint.of(residual) if isinstance(residual, Residual) else residual
    placed = own.moved(transform, fingerprint.frame)
    pairs = find_near_duplicates(placed, fingerprint)
    originals = dict(zip(placed.members, own.members, strict=True))
    repeated = tuple(pair._replace(first=originals[pair.first]) for pair in pairs)
    found = Evidence(fingerprint, own.frame, transform, tries, repeated, photo=own)
    if not (apart := set_apart(placed, fingerprint, pairs)):
        return found
    return _weighed(found, *apart)


def find_near_duplicates(first: Fingerprint, second: Fingerprint) -> list[NearDuplicate]:
    """Among the members of two fingerprints in one frame."""
    pairs = {
        (a, b): True
        for a, b in product(first.members, second.members)
        if a.residual is b.residual or (a.sha256 and a.sha256 == b.sha256)
    }
    for row, column, layout in worth_a_look(first.signatures, second.signatures):
        a, b = first.members[row], second.members[column]
        if (a, b) not in pairs:
            narrow, wide = sorted(m.warp(first.frame).bandwidth for m in (a, b))
            alike = likeness(first.only([a]).sums, second.only([b]).sums, layout, narrow / wide)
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
    first_energy, first_strength, first_mask = own_measure(first)
    second_energy, second_strength, second_mask = own_measure(second)
    maps = BlockMaps(
        block_products(a.values, b.values),
        np.maximum(a.signal * b.signal, 0) * BLOCK**2,
        first_energy * second_energy * np.float32(null_variance(second.frame.step) / BLOCK**2),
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
    upper = pair_strength(first_strength, second_strength)
    lower = max(0, *(one.value - one.deviation for one in (first_strength, second_strength)))
    due = unit * upper
    blocks = Blocks(observed, due, variance * widening)
    score, predicted = blocks.total()
    spread = np.square(part_sums(misfit, SPREAD_PARTS)).sum() / blocks.variance.sum()
    return replace(
        found,
        score=score,
        predicted=predicted,
        least_predicted=predicted * min(lower / upper, 1),
        strength=strength,
        is_measured=len(first.counted) + len(second.counted) > 2,
        leftover=TILE_LEFTOVER
        * _tiled(first)
        * _tiled(second)
        * float(BLOCK * np.sqrt(variance).sum() / np.sqrt(blocks.variance.sum())),
        spread_score=score / max(float(spread), 1) ** 0.5,
        shares_content=shared.is_certain,
        masked=float(shared.mask[a.signal > 0].mean()),
        shared_detail=shared.leftover,
        has_clip=any(member.residual.is_clip for member in (*first.counted, *second.counted)),
        blocks=blocks,
        sides=(first, second),
    )


def _tiled(side: Fingerprint) -> float:
    """The amplitude of its members' removed tiles, relative to their summed residual's."""
    return sum(member.residual.tiled**0.5 for member in side.counted) / len(side.counted) ** 0.5


def _artefacts(found: Evidence) -> tuple[Artefact, ...]:
    assert found.photo
    # The echoes of the two as they were given are known from earlier calls.
    (first, second), wholes = found.sides, (found.photo, found.fingerprint)
    own = halves(wholes[1])
    frames = [member.residual.frame for side in wholes for member in side.counted]
    echoes = {*own.echoes, *presumed_echoes(second.frame, frames)}
    if not echoes and own.are_clean and _shares_the_common_part(first, own.halves, found):
        return ()
    cross = CrossCorrelation(first.sums.values, second.sums.values)
    echoes.update(
        e for e in cross.find_echoes(second.frame) if not _is_stray(e, first, second, own)
    )
    # As a share of the peak, since masked blocks count in the echoes but not in the score.
    scale = found.score / max(cross.peak, found.score)
    artefacts = (cross.artefact(one) for one in sorted(echoes))
    return tuple(Artefact(one.score * scale, one.deviation) for one in artefacts)


def _is_stray(echoes: Echoes, first: Fingerprint, second: Fingerprint, own: Halves) -> bool:
    """Whether the fingerprint's members show that this is no pattern of theirs."""
    if own.echoes:
        return False
    if echoes.is_documented:  # one photo in a hundred shows these by chance
        return own.bands.whole >= FREE_OF_GRAIN_SCORE
    values = first.sums.values
    return not in_most(second, values, echoes.shifts) and in_most(second, values, [(0, 0)])


def _shares_the_common_part(
    photo: Fingerprint, both: Sequence[Fingerprint], found: Evidence
) -> bool:
    """Whether it clearly has what two halves have in common, where echoes would have shown."""
    if sum(len(half.counted) for half in both) < FEWEST_TO_VOUCH or len(photo.counted) > 1:
        return False
    repeated = {pair.second.residual for pair in found.near_duplicates}
    apart = [half for half in both if repeated.isdisjoint(m.residual for m in half.counted)]
    levels, (left, right) = photo.summary.levels(), (half.summary.levels() for half in both)
    if not apart or (between := correlation(left, right)).score < VOUCHING_SCORE:
        return False
    # Against a half of n members, one photo reaches about the halves' own score over root n.
    due = between.score / len(both[0].counted) ** 0.5
    scores = (correlation(levels, half.summary.levels()).score for half in apart)
    return all(
        max(VOUCHING_SHARE * due, LEAST_SCORE) < score < due / VOUCHING_SHARE for score in scores
    )
