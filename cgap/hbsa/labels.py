"""Which photos a network learns from, and which are held out to check it."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from cgap.errors import CgapError
from cgap.matching.comparison import find_near_duplicates
from cgap.matching.decision import Reason
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.transform import aligned
from cgap.residuals.grid import Frame
from cgap.residuals.photo import Photo
from cgap.verdicts.gallery import Gallery

# Training holds a window of each photo in memory, so their number must not grow with the pool.
MOST_PHOTOS = 2048
FEWEST_PER_CAMERA, MOST_PER_CAMERA = 4, 128
HOLD_OUT_ONE_IN = 8


class Label(NamedTuple):
    camera: int  # its place in the gallery's cameras
    path: str
    sha256: str
    pce: float = math.inf  # finite for a pseudo-label

    @property
    def is_reference(self) -> bool:
        return self.pce == math.inf


def trusted_references(gallery: Gallery) -> list[Member]:
    """Undisputed, and of a sensor that has one name."""
    named = (e.fingerprint for e in gallery.entries if len(e.fingerprint.cameras) == 1)
    return [m for held in named for m in held.references if not m.disputed]


def choose_labels(
    gallery: Gallery, matches: Iterable[Mapping], concealed: Collection[str] = ()
) -> list[Label]:
    """Each camera's references, then its matches up to a cap.

    `matches` are rows of results. `concealed` are the hashes of references that have no pixels.
    """
    numbers = {camera: number for number, camera in enumerate(gallery.cameras)}
    most = min(max(MOST_PHOTOS // max(len(numbers), 1), FEWEST_PER_CAMERA), MOST_PER_CAMERA)
    kept: list[dict[str, Label]] = [{} for _ in numbers]

    def offer(label: Label) -> None:
        own = kept[label.camera]
        own.setdefault(label.sha256, label)
        if len(own) > most:
            # Hashes draw a fair sample, where scores would pick only the brightest, flattest.
            del own[max(own.values(), key=_priority).sha256]

    for member in trusted_references(gallery):
        if member.sha256 not in concealed:
            offer(Label(numbers[member.camera], member.path, member.sha256))
    for row in matches:
        # An editor has shaped the pixels of copies, collages and resized photos. A plain match has
        # a reason only for a damaged file, or for one that shows a reference's picture.
        if row["reason_code"] == Reason.MATCH and not row["reason"] and row["scale"] == 1:
            offer(Label(numbers[row["camera"]], row["path"], row["sha256"], row["pce"]))
    labels = [label for own in kept for label in sorted(own.values(), key=_priority)]
    check_coverage(labels, gallery)
    return labels


def check_coverage(labels: Sequence[Label], gallery: Gallery) -> None:
    """A network that has never seen a camera would steer `closest` away from it."""
    seen = {gallery.cameras[label.camera] for label in labels}
    if unseen := sorted({member.camera for member in trusted_references(gallery)} - seen):
        raise CgapError(
            f"training needs a photo of {', '.join(unseen)}, which has only concealed references "
            "and no plain match in reach; import it from `cgap export --with-references`"
        )
    check_camera_count(len(seen))


def check_camera_count(count: int) -> None:
    if count < 2:
        raise CgapError(
            f"training needs usable references of at least 2 cameras, and the case has {count}"
        )


def hold_out(
    labels: Sequence[Label], gallery: Gallery, photos: Iterable[Photo], seed: int
) -> np.ndarray:
    """A mask over `labels`. Photos that repeat one picture stay on one side.

    `photos` are the measured pseudo-labels.
    """
    members = {photo.sha256: Fingerprint.of(photo).members[0] for photo in photos}
    members |= {member.sha256: member for member in trusted_references(gallery)}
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

    repeats = np.eye(len(members), dtype=bool)
    by_frame: dict[Frame, list[int]] = {}
    for place, member in enumerate(members):
        by_frame.setdefault(member.residual.frame, []).append(place)
    places = {member.residual: place for place, member in enumerate(members)}
    sets = [
        Fingerprint(frame, tuple(Member(members[place].residual) for place in own))
        for frame, own in by_frame.items()
    ]
    for first, second in combinations_with_replacement(sets, 2):
        for transform in aligned(first.frame, second.frame):
            for pair in find_near_duplicates(first.moved(transform, second.frame), second):
                repeats[places[pair.first.residual], places[pair.second.residual]] = True
    return connected_components(repeats, directed=False)[1]
