"""Group photos by sensor in bounded memory, without looking at any label.

Each new photo meets the running groups, then a capped buffer of photos not yet linked. Merges are
made best score first, and each is checked again on the fingerprints as they then stand.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cgap.clustering.growth import SEED_SCORE, grow
from cgap.clustering.membership import (
    against_the_rest,
    alone,
    holds_up,
    is_established,
    may_join,
    may_pair,
    merge,
    rank,
    with_view,
)
from cgap.index import magnifications
from cgap.index.proposals import Transforms, any_scale, same_grid, screen
from cgap.matching.comparison import PLAIN_MARGIN, Evidence, compare
from cgap.matching.decision import ARTEFACTS, CLEAR_SHARE, beyond_same_model, decide
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.thresholds import FEWEST_COMPARISONS, Thresholds, threshold_for
from cgap.matching.transform import TURNS, Transform

MOST_UNLINKED = 1024
MOST_GROUPS = 1024
MOST_MEMBER_BYTES = 1 << 30
ROUGH_THRESHOLD, SHORTLIST = 1.5, 12
# Grain correlates with every photo that has it, so after this many such links no more are tried.
MOST_ARTEFACTS = 2

Pair = tuple[Fingerprint, Fingerprint, Transform]  # and how the first lies in the second


class Round(NamedTuple):
    made: list[Fingerprint]
    waiting: list[Fingerprint]  # those with a link that was not clear


class Clustering:
    """`fingerprints` holds the groups and the unlinked photos, oldest first."""

    def __init__(self, thresholds: Thresholds, *, most_unlinked: int = MOST_UNLINKED) -> None:
        self.threshold, self.false_match_rate = thresholds.link, thresholds.false_match_rate
        self.most_unlinked = most_unlinked
        self.round = 0
        # A dict serves as an ordered set.
        self._held: dict[Fingerprint, None] = {}
        self._near_misses: dict[Pair, float] = {}
        self._artefacts: Counter[Fingerprint] = Counter()
        self._ejected: set[Fingerprint] = set()

    @property
    def fingerprints(self) -> list[Fingerprint]:
        return list(self._held)

    def add(self, fresh: Sequence[Fingerprint], *, settled: bool = False) -> None:
        """Link further fingerprints; `settled` ones have already met each other."""
        earlier = self.fingerprints
        self._held.update(dict.fromkeys(fresh))
        # Either of a provisional pair may find a far better partner among the new photos.
        freed = self.part_provisional_pairs()
        # Most photos join a group, and then need not meet the buffer.
        # A less clear link waits until they have met each other: they may be a second body's.
        groups = [held for held in self._still(earlier) if len(held.members) > 1]
        seekers = self._still([*fresh, *freed])
        changed, waiting = self._link(seekers, groups, self.threshold, clear_only=True)
        left = self._still(seekers)
        others = self._still([held for held in earlier if len(held.members) == 1] + waiting)
        others += self._still(freed) if settled else left
        self._settle(changed + self._link(left, list(dict.fromkeys(others)), self.threshold).made)
        self._evict()

    def link_faint(self) -> None:
        """Link photos that reach the threshold only several at a time."""
        singles = [held for held in self._held if len(held.members) == 1]
        misses, self._near_misses = self._near_misses, {}
        cores = [held for held in self._held if len(held.members) > 1]
        self.round += 1
        seeds = [pair for pair in sorted(misses, key=lambda p: -misses[p]) if self._holds(pair)]
        # Far fewer pairs are tried with groups than among photos.
        comparisons = max(len(cores) * len(singles) * TURNS, FEWEST_COMPARISONS)
        joining = min(threshold_for(comparisons, self.false_match_rate), self.threshold)
        grown = list(grow(cores, seeds, singles, (joining, self.threshold), self.round))
        self.exchange([part for parts, _ in grown for part in parts], [new for _, new in grown])

    def link_lens_settings(self) -> None:
        """Join groups of one sensor whose patterns differ by a slight magnification."""
        while True:
            groups = sorted(filter(is_established, self._held), key=rank, reverse=True)
            joined = []
            for first, second, transform in magnifications.magnified_pairs(groups):
                if self._holds((first, second, transform)):
                    found = compare(first, second, transform, tries=magnifications.TRIES)
                    if not found.near_duplicates and may_join(first, second, found, self.threshold):
                        joined.append(with_view(merge(first, second, found, self.round), found))
                        self.exchange([first, second], joined[-1:])
            if not joined:
                return

    def link_references(self) -> None:
        """Few references meet few groups, so the same rate allows a lower threshold here."""
        holders = [held for held in self._held if held.references]
        groups = [held for held in self._held if is_established(held) and not held.references]
        if holders and groups:
            comparisons = max(len(holders) * len(groups) * TURNS, 1000)
            threshold = min(self.threshold, threshold_for(comparisons, self.false_match_rate / 2))
            self._settle(self._link(groups, holders, threshold, transforms=any_scale).made)

    def part_provisional_pairs(self, *, named_only: bool = False) -> list[Fingerprint]:
        """Two photos alone cannot show that they share more than their model does."""
        pairs = [held for held in self._held if any(m.provisional for m in held.members)]
        pairs = [pair for pair in pairs if pair.references or not named_only]
        singles = [alone(member) for pair in pairs for member in pair.members]
        self._replace(pairs, singles)
        return singles

    def exchange(self, old: Iterable[Fingerprint], new: Sequence[Fingerprint]) -> None:
        """Put `new` in the place of `old`, and link what that makes possible."""
        self._replace(old, new)
        self._settle(new)

    def _settle(self, changed: Sequence[Fingerprint]) -> None:
        while changed := [self._confirmed(held) for held in self._still(changed)]:
            changed = self._link(changed, self.fingerprints, self.threshold).made

    def _confirmed(self, group: Fingerprint) -> Fingerprint:
        """Once a third photo gives a measure, the first two must each hold up against the rest."""
        doubtful = [member for member in group.members if member.provisional]
        if not doubtful or not is_established(group):
            return group
        found = {member: against_the_rest(member, group) for member in doubtful}
        failing = [member for member in found if not holds_up(found[member], self.threshold)]
        failing = sorted(failing, key=lambda member: found[member].share)[:1]
        rest = group.without(failing)
        members = tuple(replace(m, provisional=not is_established(rest)) for m in rest.members)
        confirmed = replace(rest, members=members, size=group.size - len(failing))
        # Or the same three could join and part for ever.
        self._ejected.update(singles := [alone(member) for member in failing])
        self._replace([group], [confirmed, *singles])
        return confirmed

    def _link(
        self,
        seekers: Sequence[Fingerprint],
        partners: Sequence[Fingerprint],
        threshold: float,
        *,
        transforms: Transforms = same_grid,
        clear_only: bool = False,
    ) -> Round:
        if not seekers or not partners:
            return Round([], [])
        self.round += 1
        # Where a fingerprint went, and how it lies there.
        successors: dict[Fingerprint, tuple[Fingerprint, Transform]] = {}
        tried: set[tuple[Fingerprint, Fingerprint, int]] = set()
        made: dict[Fingerprint, None] = {}
        waiting: dict[Fingerprint, None] = {}
        for first, second, transform in self._candidates(seekers, partners, transforms, threshold):
            while first in successors:
                first, step = successors[first]
                transform = step.inverse().then(transform)
            while second in successors:
                second, step = successors[second]
                transform = transform.then(step)
            if rank(first) > rank(second):
                first, second, transform = second, first, transform.inverse()
            is_grain = self._artefacts[first] >= MOST_ARTEFACTS
            if first is second or is_grain or (first, second, transform.rotation) in tried:
                continue
            tried |= {(first, second, transform.rotation), (second, first, -transform.rotation % 4)}
            found = compare(first, second, transform)
            merged = self._merged(first, second, found, threshold)
            if merged and clear_only and not (found.has_copy or found.share >= CLEAR_SHARE):
                waiting.update(dict.fromkeys((first, second)))
            elif merged:
                successors |= {first: (merged, transform), second: (merged, Transform())}
                self._replace((first, second), [merged])
                if merged.members != second.members or second in made or second in waiting:
                    made[merged] = None
        return Round(list(made), list(waiting))

    def _merged(
        self, first: Fingerprint, second: Fingerprint, found: Evidence, threshold: float
    ) -> Fingerprint | None:
        if self._ejected & {first, second} and not (
            is_established(first) or is_established(second)
        ):
            return None
        is_copy = found.has_copy and len(first.counted) == 1
        if not is_copy and may_pair(first, second, found, threshold):
            pair = merge(first, second, found, self.round)
            return replace(pair, members=tuple(replace(m, provisional=True) for m in pair.members))
        if is_copy or may_join(first, second, found, threshold):
            return merge(first, second, found, self.round)
        if beyond_same_model(found) and decide(found, threshold).reason in ARTEFACTS:
            self._artefacts.update((first, second))
        return None

    def _candidates(
        self,
        seekers: Sequence[Fingerprint],
        partners: Sequence[Fingerprint],
        transforms: Transforms,
        threshold: float,
    ) -> list[Pair]:
        scores: dict[Pair, float] = {}
        for found in screen(seekers, partners, transforms, most=SHORTLIST, least=ROUGH_THRESHOLD):
            for query, score in found.above(SEED_SCORE):
                pair = found.seeker, query.fingerprint, query.transform
                scores[pair] = score
                if len(found.seeker.members) == len(query.fingerprint.members) == 1:
                    self._near_misses[pair] = score
        passing = [pair for pair in scores if scores[pair] > threshold - PLAIN_MARGIN]
        return sorted(passing, key=lambda pair: -scores[pair])

    def _still(self, fingerprints: Iterable[Fingerprint]) -> list[Fingerprint]:
        return [fingerprint for fingerprint in fingerprints if fingerprint in self._held]

    def _holds(self, pair: Pair) -> bool:
        return pair[0] in self._held and pair[1] in self._held

    def _replace(self, old: Iterable[Fingerprint], new: Iterable[Fingerprint]) -> None:
        for fingerprint in old:
            self._held.pop(fingerprint, None)
            self._artefacts.pop(fingerprint, None)
            self._ejected.discard(fingerprint)
        self._held.update(dict.fromkeys(new))

    def _evict(self) -> None:
        unknown = [held for held in self._held if not held.references]
        unlinked = [held for held in unknown if len(held.members) == 1]
        groups = [held for held in unknown if len(held.members) > 1]
        groups.sort(key=lambda held: (len(held.members), held.size), reverse=True)
        sizes = np.cumsum([sum(m.residual.packed.nbytes for m in g.members) for g in groups])
        kept = min(MOST_GROUPS, int(np.searchsorted(sizes, MOST_MEMBER_BYTES)))
        self._replace(unlinked[: max(len(unlinked) - self.most_unlinked, 0)] + groups[kept:], [])
        self._near_misses = {p: score for p, score in self._near_misses.items() if self._holds(p)}
