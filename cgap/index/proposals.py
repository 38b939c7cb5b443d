"""Propose the fingerprints, and the transforms, that a residual is worth comparing with.

The index is never adapted. Each way in which a photo may lie in a fingerprint is one more query,
laid on the photo's own grid.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cgap.caching import BoundedCache
from cgap.index.search import rough_scores
from cgap.matching.correlation import correlation
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import Transform, aligned, centred, swapped
from cgap.matching.warp import Warp
from cgap.residuals.grid import BLOCK, Frame
from cgap.residuals.quantising import Levels

# Sign bits on both sides keep about this much of a score.
ROUGH_SHARE = 0.55
UPRIGHT_BONUS = 2.0
# Over the score without a search. What the bodies of one model share lines up best as it is.
LEAST_GAIN = 1.3
SHORTLIST_OF_ALL = 64
SEEKER_BYTES = 128 << 20

_levels, _signs = BoundedCache(128 << 20), BoundedCache(256 << 20)

Transforms = Callable[[Frame, Fingerprint], Sequence[Transform]]


class Proposal(NamedTuple):
    transform: Transform
    score: float  # as the search saw it
    tries: int  # the transforms of which it was the best, for each turn


def same_grid(frame: Frame, partner: Fingerprint) -> Sequence[Transform]:
    return [*aligned(frame, partner.frame), *_in_its_views(frame, partner)]


def same_scale(frame: Frame, partner: Fingerprint) -> Sequence[Transform]:
    return [*centred(frame, partner.frame, False), *_in_its_views(frame, partner)]


def any_scale(frame: Frame, partner: Fingerprint) -> Sequence[Transform]:
    return [*centred(frame, partner.frame, True), *_in_its_views(frame, partner)]


def mirror_images(frame: Frame, partner: Fingerprint) -> Sequence[Transform]:
    return [one.then(Transform(mirrored=True)) for one in centred(frame, partner.frame, True)]


class Query(NamedTuple):
    place: int  # of its fingerprint
    fingerprint: Fingerprint
    transform: Transform
    warp: Warp  # from the fingerprint's grid to the seekers'

    def levels(self) -> Levels:
        warp, summary = self.warp, self.fingerprint.summary
        shape = np.multiply(swapped(summary.scales.shape, warp.rotation), BLOCK).tolist()
        if warp.is_a_cut and all(a == (n, 0, 1) for a, n in zip(warp[1:3], shape, strict=True)):
            return Levels(*map(warp.upright, summary.levels()))
        # A centred query serves its opposite turn and its mirror image as well.
        is_centred = self.transform.shift == (0, 0) and not warp.bend
        base = warp._replace(rotation=warp.rotation % 2, mirrored=False) if is_centred else warp
        key = self.fingerprint.key, base
        own = _levels.get(key, lambda: Levels.of(base.values(summary.levels().values())))
        turns, mirrored = warp.rotation - base.rotation, warp.mirrored != base.mirrored
        return Levels(*map(warp._replace(rotation=turns, mirrored=mirrored).upright, own))

    def signs(self) -> np.ndarray:
        key = self.fingerprint.key, self.warp
        return _signs.get(key, lambda: _sign_bits(self.levels().levels))


class Screening(NamedTuple):
    """One seeker's scores. Those that are not exact are rough ones, from the sign bits."""

    seeker: Fingerprint
    queries: Sequence[Query]
    scores: np.ndarray
    is_exact: np.ndarray

    def above(self, score: float) -> list[tuple[Query, float]]:
        numbers = np.flatnonzero(self.is_exact & (self.scores > score)).tolist()
        return [(self.queries[number], float(self.scores[number])) for number in numbers]

    def rescore(self, numbers: Sequence[int]) -> None:
        if rough := [number for number in numbers if not self.is_exact[number]]:
            own = self.seeker.summary.levels()
            self.scores[rough] = [correlation(own, self.queries[n].levels()).score for n in rough]
            self.is_exact[rough] = True


def screen(
    seekers: Sequence[Fingerprint],
    partners: Sequence[Fingerprint],
    transforms: Transforms,
    *,
    most: int,
    least: float = -np.inf,
) -> list[Screening]:
    """For each seeker, its `most` best rough scores above `least` are made exact."""
    found: dict[int, Screening] = {}
    for numbers, queries in _by_frame(seekers, partners, transforms):
        size = max(SEEKER_BYTES // int(np.prod(seekers[numbers[0]].frame.shape)), 1)
        for start in range(0, len(numbers), size):
            batch = [seekers[number] for number in numbers[start : start + size]]
            found |= zip(numbers[start:], _screened(batch, queries, most, least), strict=False)
    return [found[number] for number in range(len(seekers))]


def best_transform(seeker: Fingerprint, partner: Fingerprint, upright: int = 0) -> Transform | None:
    """Of those that need no search. Photos mostly lie alike, so `upright` has a head start."""
    (found,) = screen([seeker], [partner], any_scale, most=SHORTLIST_OF_ALL)
    bonus = [UPRIGHT_BONUS * (query.transform.rotation == upright) for query in found.queries]
    return found.queries[int(np.argmax(found.scores + bonus))].transform if bonus else None


def _by_frame(
    seekers: Sequence[Fingerprint], partners: Sequence[Fingerprint], transforms: Transforms
) -> Iterator[tuple[list[int], list[Query]]]:
    frames = defaultdict(list)
    for number, seeker in enumerate(seekers):
        frames[seeker.frame].append(number)
    for frame, numbers in frames.items():
        yield (
            numbers,
            [
                Query(place, partner, transform, transform.inverse().warp(partner.frame, frame))
                for place, partner in enumerate(partners)
                for transform in transforms(frame, partner)
            ],
        )


def _screened(
    seekers: Sequence[Fingerprint], queries: Sequence[Query], most: int, least: float
) -> list[Screening]:
    own = [_itself(seeker) for seeker in seekers]
    scores = rough_scores([one.signs() for one in own], [query.signs() for query in queries])
    columns = defaultdict(list)
    for column, query in enumerate(queries):
        columns[query.fingerprint].append(column)
    for row, seeker in zip(scores, seekers, strict=True):
        row[columns.get(seeker, [])] = -np.inf
    is_exact = np.zeros(scores.shape, bool)
    np.put_along_axis(is_exact, np.argsort(-scores, kind="stable")[:, :most], True, axis=1)
    is_exact &= scores > least
    levels = {row: own[row].levels() for row in np.flatnonzero(is_exact.any(axis=1)).tolist()}
    # One query at a time, so that it is laid out once and stays in the CPU's cache.
    for column in np.flatnonzero(is_exact.any(axis=0)).tolist():
        laid = queries[column].levels()
        for row in np.flatnonzero(is_exact[:, column]).tolist():
            scores[row, column] = correlation(levels[row], laid).score
    return [
        Screening(one, queries, *rows) for one, *rows in zip(seekers, scores, is_exact, strict=True)
    ]


def _sign_bits(levels: np.ndarray) -> np.ndarray:
    """Blank areas alternate, or they would agree with any photo whose signs lean one way."""
    return np.packbits(levels > 0) | np.packbits(levels == 0) & 0x55


def _itself(seeker: Fingerprint) -> Query:
    return Query(0, seeker, Transform(), Transform().warp(seeker.frame, seeker.frame))


def _in_its_views(frame: Frame, partner: Fingerprint) -> list[Transform]:
    return [one.then(lying) for seen, lying in partner.views for one in aligned(frame, seen)]
