"""Check the references against each other, once grouping has shown what each one links to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from cgap.grouping.comparison import Comparison, compare, contradicts, plain_score
from cgap.grouping.fingerprint import Fingerprint, Member
from cgap.grouping.lens_settings import find_families
from cgap.grouping.linking import Linker, merge
from cgap.residuals.cells import TURNS

LEAST_CERTAINTY = 0.3
# Photos of one camera are mostly stored the same way up.
UPRIGHT_BONUS = 2.5


def enrol_cameras(linker: Linker) -> None:
    """Mark disputed references, then pool each camera's others into one fingerprint.

    The groups of one family stand or fall together, and only the largest is pooled.
    """
    holders = [held for held in linker.fingerprints if held.references]
    families = find_families(holders, linker.threshold)
    disputed, lesser = set(), set()
    for camera, parts in _by_camera(holders).items():
        kin = defaultdict(list)
        for part in sorted(parts, key=lambda part: -part.size):
            kin[next(iter(families[part]))].append(part)
        lesser |= {part for own in kin.values() for part in own[1:]}
        for own in _outvoted(camera, list(kin.values())):
            disputed |= {m for part in own for m in part.references if m.camera == camera}
    enrolled = [_mark(holder, disputed) for holder in holders if holder not in lesser]
    for camera in _by_camera(enrolled):
        parts = sorted(_by_camera(enrolled)[camera], key=lambda part: -part.size)
        pooled = parts[0]
        for part in parts[1:]:
            pooled = replace(merge(part, pooled, _align(part, pooled), linker.round), pooled=True)
        enrolled = [held for held in enrolled if held not in parts] + [pooled]
    linker.exchange(holders, enrolled + [_mark(h, disputed) for h in holders if h in lesser])


def without_disputed(fingerprint: Fingerprint) -> Fingerprint:
    """A camera's fingerprint rests on no disputed reference, and stands as its first one does."""
    if fingerprint.cameras:
        members = tuple(member for member in fingerprint.members if not member.disputed)
        if not any(member.counted for member in members):
            members = (replace(members[0], counted=True), *members[1:])
        fingerprint = replace(fingerprint, members=members)
    anchor = min(fingerprint.references or fingerprint.members, key=lambda member: member.path)
    return fingerprint.turned(anchor.turn)


def _by_camera(holders: Sequence[Fingerprint]) -> dict[str, list[Fingerprint]]:
    """Resized references are left out: they were checked at their own scale, and stay apart."""
    parts = defaultdict(list)
    for holder in holders:
        for camera in {m.camera for m in holder.references if not (m.disputed or m.resized)}:
            parts[camera].append(holder)
    return dict(sorted(parts.items()))


def _outvoted(camera: str, families: Sequence[list[Fingerprint]]) -> list[list[Fingerprint]]:
    """Those whose references have no majority over the ones that contradict them."""
    counts = (sum(m.camera == camera for part in own for m in part.counted) for own in families)
    votes, parts = np.maximum(list(counts), 1), [own[0] for own in families]
    opposed = np.zeros((len(parts), len(parts)), bool)
    for a, b in combinations(range(len(parts)), 2):
        if len(parts[a].counted) + len(parts[b].counted) > 2:
            found = _align(parts[a], parts[b])
            if found.certainty > LEAST_CERTAINTY and contradicts(found.score, found.expected):
                opposed[a, b] = opposed[b, a] = True
    # Parts that cannot be checked against each other side together against a common opponent.
    allied = (opposed @ opposed) & ~opposed
    lost = opposed.any(axis=1) & (allied @ votes <= opposed @ votes)
    return [own for own, has_lost in zip(families, lost, strict=True) if has_lost]


def _align(first: Fingerprint, second: Fingerprint) -> Comparison:
    upright = (second.references[0].turn - first.references[0].turn) % TURNS
    scores = [plain_score(first, second, turn) for turn in range(TURNS)]
    scores[upright] += UPRIGHT_BONUS
    return compare(first, second, int(np.argmax(scores)))


def _mark(holder: Fingerprint, disputed: set[Member]) -> Fingerprint:
    members = tuple(replace(m, disputed=True) if m in disputed else m for m in holder.members)
    return replace(holder, members=members)
