"""Search for edited copies: which edits, within what budget, and the evidence for each find."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from enum import StrEnum
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from cgap.defaults import CROP_BUDGET
from cgap.index.drift import Reach, drifts, refined
from cgap.index.proposals import LEAST_GAIN, Proposal, any_scale, mirror_images, screen
from cgap.index.radial import MOST_CAMERAS, RadialSearch
from cgap.index.scales import resized_crops
from cgap.index.shifts import crops
from cgap.matching.comparison import PLAIN_MARGIN, Evidence, compare
from cgap.matching.fingerprint import Fingerprint
from cgap.residuals.grid import Frame

# A search sees part of the frame or of the band, and so about this much of a score.
SEEN_SHARE = 0.7
MIRROR_SHORTLIST, ROUGH_MIRROR_SCORE, MIRROR_TRIES = 4, 2.0, 2
# The deep searches of one photo in this many cameras take one unit of the budget.
CAMERAS_PER_UNIT = 4
USUAL_SHAPES, SAME_SHAPE = (1, 5 / 4, 4 / 3, 16 / 9), 0.002


class Edit(StrEnum):
    """In the order in which they are sought, cheapest first."""

    MIRROR = "mirror"
    DRIFT = "drift"
    ZOOM = "zoom"
    CROP = "crop"
    STRAIGHTENING = "straightening"
    LENS = "lens correction"
    RESIZED_CROP = "resized crop or screenshot"


ALWAYS = (Edit.MIRROR, Edit.DRIFT, Edit.ZOOM)
DEEP = (*ALWAYS, Edit.CROP, Edit.STRAIGHTENING, Edit.LENS)
# Editors round the middle of a picture either way, and the radial search's steps are coarse.
REFINEMENTS = {Edit.ZOOM: Reach(2, 1), Edit.STRAIGHTENING: Reach(2, 1, 1)}


class Search(NamedTuple):
    """How far to look beyond photos that lie in the middle of a camera's frame."""

    resized: bool = True  # without it, no edit is sought
    # The frames within the budget for the deep searches, and for the slowest; None for all.
    deep: Container[Frame] | None = None
    slowest: Container[Frame] | None = None
    always: tuple[Edit, ...] = ALWAYS

    def edits(self, frame: Frame) -> tuple[Edit, ...]:
        deep, slowest = (within is None or frame in within for within in (self.deep, self.slowest))
        return (*(DEEP if deep else self.always), *[Edit.RESIZED_CROP] * slowest) * self.resized


class Effort(NamedTuple):
    """What a triage may spend on edited copies."""

    budget: int = CROP_BUDGET
    resized: bool = True

    def search(self, pool: Iterable[Frame], cameras: Sequence[Fingerprint]) -> Search:
        """Edits give sizes of their own, so the rarest go first, and the largest among equals."""
        own = {camera.frame for camera in cameras}
        counts = Counter(frame for frame in pool if frame not in own)
        order = sorted(counts, key=lambda frame: (counts[frame], -prod(frame), frame))
        shapes = np.array([*USUAL_SHAPES, *(frame.width / frame.height for frame in own)])
        odd = [f for f in order if np.abs(f.width / f.height / shapes - 1).min() > SAME_SHAPE]

        def first(frames: Sequence[Frame], photos: float) -> frozenset[Frame]:
            totals = np.cumsum([counts[frame] for frame in frames])
            return frozenset(frames[: int(np.searchsorted(totals, photos, side="right"))])

        each = self.budget / max(len(cameras), 1)
        deep = first(order, min(self.budget, CAMERAS_PER_UNIT * each))
        always = ALWAYS if len(cameras) <= MOST_CAMERAS else (Edit.MIRROR, Edit.DRIFT)
        return Search(self.resized, deep, first(odd, each), always)


class Hints(NamedTuple):
    """What steers a search, and never counts as evidence."""

    likeliest: Sequence[Fingerprint] = ()  # the only cameras in which a drift is sought
    zoom: float = 1.0  # as the EXIF data states it


def edited_copies(
    seeker: Fingerprint,
    cameras: Sequence[Fingerprint],
    edits: Collection[Edit],
    threshold: Callable[[int], float],
    hints: Hints,
) -> Iterator[tuple[Fingerprint, Evidence]]:
    """Each camera that it may be an edited copy from. The search goes on only while asked to.

    `threshold` gives the score to reach as the best of so many transforms.
    """
    if Edit.MIRROR in edits:
        (mirrors,) = screen(
            [seeker], cameras, mirror_images, most=MIRROR_SHORTLIST, least=ROUGH_MIRROR_SCORE
        )
        for query, _ in mirrors.above(threshold(MIRROR_TRIES) - PLAIN_MARGIN):
            camera = query.fingerprint
            yield camera, compare(seeker, camera, query.transform, tries=MIRROR_TRIES)
    radial = RadialSearch(seeker)
    searches: dict[Edit, Callable[[Fingerprint], Iterator[Proposal]]] = {
        Edit.DRIFT: partial(drifts, seeker, zoom=hints.zoom),
        Edit.ZOOM: radial.zooms,
        Edit.CROP: partial(crops, seeker),
        Edit.STRAIGHTENING: radial.tilts,
        Edit.LENS: radial.lenses,
        Edit.RESIZED_CROP: partial(resized_crops, seeker),
    }
    for edit, search in searches.items():
        among = hints.likeliest if edit == Edit.DRIFT else cameras
        for camera in among if edit in edits else ():
            for proposal in search(camera):
                if found := _confirmed(seeker, camera, edit, proposal, threshold):
                    yield camera, found


def _confirmed(
    seeker: Fingerprint,
    camera: Fingerprint,
    edit: Edit,
    proposal: Proposal,
    threshold: Callable[[int], float],
) -> Evidence | None:
    if edit in REFINEMENTS:
        if proposal.score < SEEN_SHARE * threshold(proposal.tries):
            return None
        moved = refined(seeker, camera, proposal.transform, REFINEMENTS[edit])
        proposal = moved._replace(tries=moved.tries * proposal.tries)
    if proposal.score < threshold(proposal.tries) - 2 * PLAIN_MARGIN:
        return None
    found = compare(seeker, camera, proposal.transform, tries=proposal.tries)
    (plain,) = screen([seeker], [camera], any_scale, most=2)
    is_better = all(found.score > LEAST_GAIN * score for _, score in plain.above(0))
    return found if is_better or found.near_duplicates else None
