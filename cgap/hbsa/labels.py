"""Which photos a network learns from, and which are held out to check it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cgap.errors import CgapError
from cgap.grouping.fingerprint import Fingerprint, Member
from cgap.grouping.takes import find_repeats
from cgap.residuals.cells import TURNS
from cgap.residuals.photo import Photo
from cgap.verdicts.catalogue import Catalogue

# Training holds a window of each photo in memory, so their number must not grow with the pool.
MOST_PHOTOS = 2048
FEWEST_PER_CAMERA, MOST_PER_CAMERA = 4, 128
HOLD_OUT_ONE_IN = 8


class Label(NamedTuple):
    camera: int  # its place in the catalogue's cameras
    path: str
    sha256: str
    pce: float = math.inf  # finite for a pseudo-label

    @property
    def is_reference(self) -> bool:
        return self.pce == math.inf


def trusted_references(catalogue: Catalogue) -> list[Member]:
    """Undisputed, and of a sensor that has one name."""
    named = (e.fingerprint for e in catalogue.entries if len(e.fingerprint.cameras) == 1)
    return [m for held in named for m in held.references if not (m.disputed or m.borrowed)]


def choose_labels(catalogue: Catalogue, matches: Iterable[Mapping]) -> list[Label]:
    """Each camera's references, then its matches up to a cap. `matches` are rows of results."""
    numbers = {camera: number for number, camera in enumerate(catalogue.cameras)}
    most = min(max(MOST_PHOTOS // max(len(numbers), 1), FEWEST_PER_CAMERA), MOST_PER_CAMERA)
    kept: list[dict[str, Label]] = [{} for _ in numbers]

    def offer(label: Label) -> None:
        own = kept[label.camera]
        own.setdefault(label.sha256, label)
        if len(own) > most:
            # Hashes draw a fair sample, where scores would pick only the brightest, flattest.
            del own[max(own.values(), key=_priority).sha256]

    for member in trusted_references(catalogue):
        offer(Label(numbers[member.camera], member.path, member.sha256))
    for row in matches:
        # An editor has shaped the pixels of resized photos, and of copies and collages, which
        # are the matches with a reason.
        if row["camera"] and not row["reason"] and row.get("scale", 1) == 1:
            offer(Label(numbers[row["camera"]], row["path"], row["sha256"], row["pce"]))
    check_camera_count(sum(map(bool, kept)))
    return [label for own in kept for label in sorted(own.values(), key=_priority)]


def check_camera_count(count: int) -> None:
    if count < 2:
        raise CgapError(
            f"training needs usable references of at least 2 cameras, and the case has {count}"
        )


def hold_out(
    labels: Sequence[Label], catalogue: Catalogue, photos: Iterable[Photo], seed: int
) -> np.ndarray:
    """A mask over `labels`. Photos that repeat one picture stay on one side.

    `photos` are the measured pseudo-labels.
    """
    members = {photo.sha256: Fingerprint.of(photo).members[0] for photo in photos}
    members |= {member.sha256: member for member in trusted_references(catalogue)}
    cameras = np.array([label.camera for label in labels])
    random, takes_by_camera = np.random.default_rng(seed), []
    for camera in np.unique(cameras):
        own = np.flatnonzero(cameras == camera)
        numbers = _take_numbers([members[labels[place].sha256] for place in own.tolist()])
        takes = [own[numbers == number] for number in random.permutation(numbers.max() + 1)]
        # References are the only labels that do not depend on a match, so they go last.
        takes_by_camera.append(sorted(takes, key=lambda t: any(labels[p].is_reference for p in t)))
    counts = [len(takes) // HOLD_OUT_ONE_IN for takes in takes_by_camera]
    if np.count_nonzero(counts) < 2:
        counts = [max(n, len(t) > 1) for n, t in zip(counts, takes_by_camera, strict=True)]
    if not any(counts):
        raise CgapError(
            "too few photos to train on: a camera needs at least 2 different pictures among its "
            "references and matches, so that one can be held out"
        )
    mask = np.zeros(len(labels), bool)
    for takes, count in zip(takes_by_camera, counts, strict=True):
        for take in takes[:count]:
            mask[take] = True
    return mask


def _priority(label: Label) -> tuple[bool, str]:
    return not label.is_reference, label.sha256


def _take_numbers(members: Sequence[Member]) -> np.ndarray:
    from scipy.sparse.csgraph import connected_components  # slow, and triage imports this module

    places = {member: place for place, member in enumerate(members)}
    repeats = np.eye(len(members), dtype=bool)
    together = Fingerprint(tuple(members))
    for turn in range(TURNS if members else 0):
        for repeat in find_repeats(together, together, turn):
            repeats[places[repeat.first], places[repeat.second]] = True
    return connected_components(repeats, directed=False)[1]
