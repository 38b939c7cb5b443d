"""Link the photos of faint cameras, where no two reach the threshold but several do.

A trial grows from a group, or from a near miss, under a low bar. A photo stays only if it then
reaches the full threshold against the others, which chance achieves no more often than one false
link.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cgap.clustering.membership import against_the_rest, is_established
from cgap.index.proposals import same_grid, screen
from cgap.matching import fitted
from cgap.matching.comparison import PLAIN_MARGIN, compare
from cgap.matching.correlation import correlation
from cgap.matching.decision import ARTEFACTS, Reason, decide
from cgap.matching.fingerprint import MOST_MEMBERS, Fingerprint, Member
from cgap.matching.transform import Transform

SEED_SCORE, GROWTH_SCORE, ROUGH_GROWTH_SCORE = 3.5, 3.2, 1.0
STEPS, SHORTLIST = 4, 24
MOST_ADDED, MOST_SEEDS, MOST_ARTEFACTS = 24, 64, 2

Added = dict[Fingerprint, Member]  # each single photo, and the member that it would be


def grow(
    cores: Sequence[Fingerprint],
    seeds: Sequence[tuple[Fingerprint, Fingerprint, Transform]],
    singles: Sequence[Fingerprint],
    thresholds: tuple[float, float],
    round: int,
) -> Iterator[tuple[list[Fingerprint], Fingerprint]]:
    """Disjoint groups, each with the fingerprints that it is made of.

    `seeds` come best first. `thresholds` are for joining a core, and for a new group.
    """
    free = dict.fromkeys(singles)
    for core in cores:
        if len(core.members) < MOST_MEMBERS:
            added = _gathered(core, core, {}, list(free), round)
            if added := _pruned(core, core, added, thresholds[0]):
                yield [core, *added], _joined(core, core, added)
                free = {single: None for single in free if single not in added}
    tried: set[Fingerprint] = set()
    fresh = (seed for seed in seeds if not tried & {*seed[:2]} and {*seed[:2]} <= free.keys())
    for _, (first, second, transform) in zip(range(MOST_SEEDS), fresh, strict=False):
        added = {second: _member(second, second, Transform(), round)}
        added[first] = _member(first, second, transform, round)
        added = _gathered(None, second, added, list(free), round)
        tried |= added.keys()
        if added := _pruned(None, second, added, thresholds[1]):
            yield list(added), _joined(None, second, added)
            free = {single: None for single in free if single not in added}


def _member(single: Fingerprint, base: Fingerprint, transform: Transform, round: int) -> Member:
    (member,) = single.moved(transform, base.frame).members
    return member if member.camera else replace(member, round=round)


def _joined(core: Fingerprint | None, base: Fingerprint, added: Added) -> Fingerprint:
    size = sum(single.size for single in added)
    if core:
        return core.joined(added.values(), size)
    return Fingerprint(base.frame, tuple(added.values()), size)


def _gathered(
    core: Fingerprint | None,
    base: Fingerprint,
    added: Added,
    free: Sequence[Fingerprint],
    round: int,
) -> Added:
    trial = _joined(core, base, added)
    for _ in range(STEPS):
        others = [single for single in free if single not in added]
        (found,) = screen([trial], others, same_grid, most=SHORTLIST, least=ROUGH_GROWTH_SCORE)
        best = sorted(found.above(GROWTH_SCORE), key=lambda pair: -pair[1])
        before, size = trial, len(added)
        # A step may at most double a trial, so that the best candidates set its course.
        for query, _ in best[: min(len(trial.counted), MOST_ADDED - size)]:
            single, transform = query.fingerprint, query.transform.inverse()
            evidence = compare(single, before, transform)
            fits = evidence.score > GROWTH_SCORE and evidence.share > fitted.LEAST_SHARE
            if fits and not evidence.near_duplicates and single not in added:
                added[single] = _member(single, base, transform, round)
                trial = trial.joined([added[single]], 1)
        if len(added) == size:
            break
    return added


def _pruned(core: Fingerprint | None, base: Fingerprint, added: Added, threshold: float) -> Added:
    """Drop the weakest photo until all link to the rest."""
    added = _self_supporting(core, base, added, threshold - PLAIN_MARGIN)
    artefacts = 0
    while added and is_established(trial := _joined(core, base, added)):
        for single, member in added.items():
            found = against_the_rest(member, trial)
            reason = decide(found, threshold).reason
            if reason != Reason.MATCH or len(found.near_duplicates) > 1:
                artefacts += reason in ARTEFACTS
                del added[single]
                break
        else:
            return added
        if artefacts > MOST_ARTEFACTS:
            break
    return {}


def _self_supporting(
    core: Fingerprint | None, base: Fingerprint, added: Added, least: float
) -> Added:
    """The same on plain correlations, which spares most of the full comparisons. Weakest first."""
    parts = [base.only([member]) for member in added.values()] + ([core] if core else [])
    levels = [part.summary.levels() for part in parts] if added else []
    products, variances = np.zeros((2, len(parts), len(parts)))
    for a, b in zip(*np.tril_indices(len(levels), -1), strict=True):
        product, variance = correlation(levels[a], levels[b])
        products[a, b] = products[b, a] = product
        variances[a, b] = variances[b, a] = variance
    kept, scores = np.ones(len(parts), bool), np.zeros(len(parts))
    while kept[: len(added)].any():
        scores = np.where(kept, products @ kept / np.sqrt(variances @ kept + 1e-30), np.inf)
        if scores[: len(added)].min() >= least:
            break
        kept[scores[: len(added)].argmin()] = False
    singles = list(added)
    return {singles[n]: added[singles[n]] for n in np.argsort(scores[: len(added)]) if kept[n]}
