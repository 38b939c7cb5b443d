"""Start groups for faint cameras, where no two photos reach the threshold but several do.

A trial group grows from a near miss under a low bar. It is kept only if every member then
reaches the full threshold against the others, which chance achieves no more often than one
false link.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cgap.grouping.comparison import compare, plain_score
from cgap.grouping.echoes import SYNTHETIC_SHARE, own_echo_share
from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.membership import may_join
from cgap.index.search import rough_scores, shortlist

SEED_SCORE = 3.8
GROWTH_SCORE, ROUGH_GROWTH_SCORE = 4.0, 2.0
TRIAL_SIZE = 10
MOST_TRIALS = 96
SHORTLIST = 12


@dataclass
class Trial:
    turns: dict[Fingerprint, int]  # each single photo, and its turn from the trial's frame

    def fingerprint(self) -> Fingerprint:
        members = (one.members[0].turned(-turn) for one, turn in self.turns.items())
        return Fingerprint(tuple(members), len(self.turns))


def grow_seeds(
    near_misses: Iterable[tuple[Fingerprint, Fingerprint, int]],
    singles: Sequence[Fingerprint],
    threshold: float,
) -> list[Trial]:
    """Disjoint groups of `singles` that hold up; `near_misses` are pairs of them, best first."""
    growing = [Trial({second: 0, first: turn}) for first, second, turn in near_misses]
    trials = growing = growing[:MOST_TRIALS]
    while growing:
        signs = [trial.fingerprint().signs for trial in growing]
        rough = rough_scores([single.signs for single in singles], signs)
        grown = [t for n, t in enumerate(growing) if _grow(t, singles, rough[:, n])]
        growing = [trial for trial in grown if len(trial.turns) < TRIAL_SIZE]
    kept: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: -len(trial.turns)):
        taken = any(one in other.turns for other in kept for one in trial.turns)
        if not taken and _prune(trial, threshold):
            kept.append(trial)
    return kept


def _grow(trial: Trial, singles: Sequence[Fingerprint], rough: np.ndarray) -> bool:
    group = trial.fingerprint()
    rough[[single in trial.turns for single in singles]] = -np.inf
    scores = {}
    for _, place, turn in shortlist(rough[None].copy(), ROUGH_GROWTH_SCORE, SHORTLIST).tolist():
        scores[singles[place], turn] = plain_score(singles[place], group, turn)
    passing = [pair for pair in scores if scores[pair] >= GROWTH_SCORE]
    # Growth may at most double a trial, so that the best candidates set its course.
    best = sorted(passing, key=lambda pair: -scores[pair])[: len(trial.turns) - 1]
    trial.turns.update(best)
    return bool(best)


def _prune(trial: Trial, threshold: float) -> bool:
    """Drop the weakest photo until all link to the rest. False if no group is left."""
    while len(trial.turns) > 2:
        group, failing = trial.fingerprint(), {}
        for single, turn in trial.turns.items():
            found = compare(single, group, turn)
            single.release()
            shares_content = len(found.repeats) > 1 or found.pattern.any()
            if shares_content or not may_join(single, group, found, threshold):
                failing[single] = found.score
        if not failing:
            return own_echo_share(group) <= SYNTHETIC_SHARE
        del trial.turns[min(failing, key=lambda single: failing[single])]
    return False
