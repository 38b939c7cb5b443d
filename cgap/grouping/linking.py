"""Group photos by sensor in bounded memory, without looking at any label.

Each new photo meets the running groups, then a capped buffer of photos not yet linked. Merges are
made best score first, and each is checked again on the fingerprints as they then stand.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cgap.grouping.comparison import PLAIN_MARGIN, Comparison, compare, plain_score
from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.membership import CLEAR_SHARE, is_established, may_join
from cgap.grouping.seeding import SEED_SCORE, grow_seeds
from cgap.grouping.sum_cache import SumCache
from cgap.grouping.takes import Repeat
from cgap.grouping.thresholds import threshold_for
from cgap.index.search import rough_scores, shortlist
from cgap.residuals.cells import TURNS, to_cells, turned

MOST_UNLINKED = 1024
MOST_GROUPS = 1024
MOST_CODE_BYTES = 1 << 30
ROUGH_THRESHOLD = 2.4
SHORTLIST = 8


Pair = tuple[Fingerprint, Fingerprint, int]  # the first is the second after this turn


class Round(NamedTuple):
    made: list[Fingerprint]
    waiting: list[Fingerprint]  # those with a link that was not clear


class Linker:
    """`fingerprints` holds the groups and the unlinked photos, oldest first."""

    def __init__(self, threshold: float, *, most_unlinked: int = MOST_UNLINKED) -> None:
        self.threshold = threshold
        self.most_unlinked = most_unlinked
        self.round = 0
        # A dict serves as an ordered set.
        self._held: dict[Fingerprint, None] = {}
        self._sums = SumCache()
        self._near_misses: dict[Pair, float] = {}

    @property
    def fingerprints(self) -> list[Fingerprint]:
        return list(self._held)

    def add(self, fresh: Sequence[Fingerprint], *, settled: bool = False) -> None:
        """Link further fingerprints; `settled` ones have already met each other."""
        earlier = self.fingerprints
        self._held.update(dict.fromkeys(fresh))
        # Most photos join a group, and then need not meet the buffer.
        # A less clear link waits until they have met each other: they may be a second body's.
        groups = [held for held in earlier if len(held.members) > 1]
        changed, waiting = self._link_round(fresh, groups, self.threshold, clear_only=True)
        left = [held for held in fresh if held in self._held]
        others = [held for held in earlier if len(held.members) == 1 and held in self._held]
        others += [group for group in waiting if group in self._held]
        changed += self._link_round(left, others if settled else others + left, self.threshold).made
        self._settle(changed)
        self._evict()

    def link_faint(self) -> None:
        """Group unlinked photos that reach the threshold only several at a time."""
        singles = [held for held in self._held if len(held.members) == 1]
        misses, self._near_misses = self._near_misses, {}
        trials = grow_seeds(sorted(misses, key=lambda pair: -misses[pair]), singles, self.threshold)
        self.round += 1
        groups = [
            Fingerprint(
                tuple(replace(member, round=self.round) for member in trial.fingerprint().members),
                sum(single.size for single in trial.turns),
            )
            for trial in trials
        ]
        self.exchange([single for trial in trials for single in trial.turns], groups)

    def link_references(self, false_match_rate: float) -> None:
        """Few references meet few groups, so the same rate allows a lower threshold here."""
        holders = [held for held in self._held if held.references]
        groups = [held for held in self._held if is_established(held) and not held.references]
        if holders and groups:
            comparisons = max(len(holders) * len(groups) * TURNS, 1000)
            threshold = min(self.threshold, threshold_for(comparisons, false_match_rate))
            self._settle(self._link_round(holders, groups, threshold).made)

    def exchange(self, old: Iterable[Fingerprint], new: Sequence[Fingerprint]) -> None:
        """Put `new` in the place of `old`, and link what that makes possible."""
        for fingerprint in old:
            self._drop(fingerprint)
        self._held.update(dict.fromkeys(new))
        self._settle(new)

    def _settle(self, changed: Sequence[Fingerprint]) -> None:
        while changed := [held for held in changed if held in self._held]:
            changed = self._link_round(changed, self.fingerprints, self.threshold).made

    def _link_round(
        self,
        seekers: Sequence[Fingerprint],
        partners: Sequence[Fingerprint],
        threshold: float,
        *,
        clear_only: bool = False,
    ) -> Round:
        if not seekers or not partners:
            return Round([], [])
        self.round += 1
        # Where a fingerprint went, and the turn from its successor's frame to its own.
        successors: dict[Fingerprint, tuple[Fingerprint, int]] = {}
        tried: set[Pair] = set()
        made: dict[Fingerprint, None] = {}
        waiting: dict[Fingerprint, None] = {}
        for first, second, turn in self._candidates(seekers, partners, threshold):
            while first in successors:
                first, step = successors[first]
                turn -= step
            while second in successors:
                second, step = successors[second]
                turn += step
            if _rank(first) > _rank(second):
                first, second, turn = second, first, -turn
            turn %= 4
            if first is second or (first, second, turn) in tried:
                continue
            tried.add((first, second, turn))
            found = compare(first, second, turn)
            is_unclear = not (found.has_copy or found.pattern.any() or found.share >= CLEAR_SHARE)
            changes = []
            if not (clear_only and is_unclear):
                changes = self._meet(first, second, found, threshold)
            elif found.links(threshold):
                waiting.update(dict.fromkeys((first, second)))
            self._sums.keep(first, second)
            for old, new, step in changes:
                successors[old] = new, step
                self._drop(old)
                self._held[new] = None
                self._sums.keep(new)
                if new.members != second.members or second in made or second in waiting:
                    made[new] = None
        return Round(list(made), list(waiting))

    def _meet(
        self, first: Fingerprint, second: Fingerprint, found: Comparison, threshold: float
    ) -> list[Pair]:
        """Each of the two with what replaces it, if anything does."""
        if found.pattern.any() and not found.has_copy:
            mask = to_cells(found.pattern)[..., 0]
            cleaned = first.blanked(mask), second.blanked(turned(mask, -found.turn))
            return [(first, cleaned[0], 0), (second, cleaned[1], 0)]
        if found.has_copy or may_join(first, second, found, threshold):
            merged = merge(first, second, found, self.round)
            return [(first, merged, found.turn), (second, merged, 0)]
        return []

    def _candidates(
        self, seekers: Sequence[Fingerprint], partners: Sequence[Fingerprint], threshold: float
    ) -> list[Pair]:
        rough = rough_scores([*map(self._signs, seekers)], [*map(self._signs, partners)])
        places = {partner: place for place, partner in enumerate(partners)}
        for seeker, row in zip(seekers, rough, strict=True):
            if seeker in places:
                row[places[seeker]] = -np.inf
        scores: dict[Pair, float] = {}
        for number, place, turn in shortlist(rough, ROUGH_THRESHOLD, SHORTLIST).tolist():
            seeker, partner = seekers[number], partners[place]
            if (partner, seeker, -turn % 4) not in scores:
                scores[seeker, partner, turn] = score = plain_score(seeker, partner, turn)
                self._sums.keep(seeker, partner)
                alone = len(seeker.members) == len(partner.members) == 1
                if alone and SEED_SCORE < score < threshold + PLAIN_MARGIN:
                    self._near_misses[seeker, partner, turn] = score
        passing = [pair for pair in scores if scores[pair] > threshold - PLAIN_MARGIN]
        return sorted(passing, key=lambda pair: -scores[pair])

    def _signs(self, fingerprint: Fingerprint) -> np.ndarray:
        signs = fingerprint.signs
        self._sums.keep(fingerprint)
        return signs

    def _drop(self, fingerprint: Fingerprint) -> None:
        self._held.pop(fingerprint, None)
        self._sums.release(fingerprint)

    def _evict(self) -> None:
        unknown = [held for held in self._held if not held.references]
        unlinked = [held for held in unknown if held.size == 1]
        groups = sorted((held for held in unknown if held.size > 1), key=_rank, reverse=True)
        code_bytes = np.cumsum([sum(m.code.levels.nbytes for m in g.members) for g in groups])
        kept = min(MOST_GROUPS, int(np.searchsorted(code_bytes, MOST_CODE_BYTES)))
        for fingerprint in unlinked[: max(len(unlinked) - self.most_unlinked, 0)] + groups[kept:]:
            self._drop(fingerprint)
        misses = self._near_misses.items()
        self._near_misses = {p: s for p, s in misses if p[0] in self._held and p[1] in self._held}


def merge(first: Fingerprint, second: Fingerprint, found: Comparison, round: int) -> Fingerprint:
    """`first` folded into `second`, whose frame it keeps. A repeated picture counts once."""
    repeated = {repeat.first for repeat in found.repeats if _both_count(repeat)}
    joining = [
        replace(
            member.turned(-found.turn),
            counted=member.counted and member not in repeated,
            round=member.round if member.camera else round,
        )
        for member in first.members
        if member.camera or member not in repeated
    ]
    merged = second.joined(joining, first.size)
    return replace(merged, pooled=True) if first.pooled and not merged.pooled else merged


def _both_count(repeat: Repeat) -> bool:
    return repeat.first.counted and repeat.second.counted


def _rank(fingerprint: Fingerprint) -> tuple[bool, int, int]:
    """The higher of two absorbs the other, so references are never displaced by their copies."""
    return bool(fingerprint.references), len(fingerprint.members), fingerprint.size
