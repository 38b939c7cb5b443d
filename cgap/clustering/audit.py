"""Check the references against each other, once clustering has shown what each one links to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from cgap.clustering.clusters import Clustering
from cgap.clustering.membership import merge, rank
from cgap.index.drift import drifts
from cgap.index.proposals import LEAST_GAIN, best_transform
from cgap.matching import fitted
from cgap.matching.comparison import Evidence, compare
from cgap.matching.decision import contradicts
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.transform import TURNS, aligned

# Few pairs are tried among one camera's references, so less than a match confirms one.
CONFIRMING_SCORE, DRIFTED_SCORE = 4.0, 7.0


def enrol_cameras(clustering: Clustering) -> None:
    """Mark disputed references, then pool each camera's others into one fingerprint."""
    holders = [held for held in clustering.fingerprints if held.references]
    disputed = {
        member
        for camera, parts in _by_camera(holders).items()
        for part in _outvoted(camera, parts)
        for member in part.references
        if member.camera == camera
    }
    enrolled = [_mark(holder, disputed) for holder in holders]
    for camera in _by_camera(enrolled):
        parts = _by_camera(enrolled)[camera]
        enrolled = [held for held in enrolled if held not in parts]
        enrolled += pooled(parts, clustering.round)
    clustering.exchange(holders, enrolled)


def without_disputed(fingerprint: Fingerprint) -> Fingerprint:
    """A camera's fingerprint rests on no disputed reference."""
    if not fingerprint.cameras or not any(member.disputed for member in fingerprint.members):
        return fingerprint
    members = tuple(member for member in fingerprint.members if not member.disputed)
    if not any(member.counted for member in members):
        members = (replace(members[0], counted=True), *members[1:])
    return replace(fingerprint, members=members)


def confirmed_references(fingerprint: Fingerprint) -> set[Member]:
    """Those that share sensor noise with another reference of their camera."""
    counts = [member.camera for member in fingerprint.counted]
    several = [m for m in fingerprint.references if m.counted and counts.count(m.camera) > 1]
    if fingerprint.pooled:
        alone = (fingerprint.only([member]) for member in several)
        found = (compare(one, fingerprint) for one in alone)
        several = [m for m, one in zip(several, found, strict=True) if one.score > CONFIRMING_SCORE]
    return set(several) if len(several) > 1 else set()


def _by_camera(holders: Sequence[Fingerprint]) -> dict[str, list[Fingerprint]]:
    parts = defaultdict(list)
    for holder in holders:
        for camera in holder.cameras:
            parts[camera].append(holder)
    return dict(sorted(parts.items()))


def _outvoted(camera: str, parts: Sequence[Fingerprint]) -> list[Fingerprint]:
    """Those whose references have no majority over the ones that contradict them."""
    votes = np.maximum([sum(m.camera == camera for m in part.counted) for part in parts], 1)
    opposed = np.zeros((len(parts), len(parts)), bool)
    for a, b in combinations(range(len(parts)), 2):
        if len(parts[a].counted) + len(parts[b].counted) > 2:
            found = _best_fit(*sorted((parts[a], parts[b]), key=rank))
            if found and found.is_measured and contradicts(found.score, found.predicted):
                opposed[a, b] = opposed[b, a] = True
    # Parts that cannot be checked against each other side together against a common opponent.
    allied = (opposed @ opposed) & ~opposed
    lost = opposed.any(axis=1) & (allied @ votes <= opposed @ votes)
    return [part for part, has_lost in zip(parts, lost, strict=True) if has_lost]


def pooled(parts: Sequence[Fingerprint], round: int = 0) -> list[Fingerprint]:
    """One fingerprint, unless some are of sizes that cannot be laid on each other."""
    wholes: list[Fingerprint] = []
    for part in sorted(parts, key=rank, reverse=True):
        for place, whole in enumerate(wholes):
            found = _best_fit(part, whole)
            shown = found and (found.score > CONFIRMING_SCORE or found.near_duplicates)
            if found and (shown or aligned(part.frame, whole.frame)):
                wholes[place] = replace(merge(part, whole, found, round), pooled=True)
                break
        else:
            wholes.append(part)
    return wholes


def _best_fit(first: Fingerprint, second: Fingerprint) -> Evidence | None:
    upright = second.references[0].transform.rotation - first.references[0].transform.rotation
    transform = best_transform(first, second, upright % TURNS)
    if not transform:
        return None
    found = compare(first, second, transform)
    # What should have shown clearly and did not may have drifted.
    is_short = found.is_measured and found.score < fitted.USUAL_SHARE * found.predicted
    if is_short and found.predicted > DRIFTED_SCORE and not found.near_duplicates:
        for drift in drifts(first, second):
            if drift.score > max(DRIFTED_SCORE, LEAST_GAIN * found.score):
                return compare(first, second, drift.transform, tries=drift.tries)
    return found


def _mark(holder: Fingerprint, disputed: set[Member]) -> Fingerprint:
    if disputed.isdisjoint(holder.members):
        return holder
    members = tuple(replace(m, disputed=True) if m in disputed else m for m in holder.members)
    return replace(holder, members=members)
