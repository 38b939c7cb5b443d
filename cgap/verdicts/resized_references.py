"""References of mixed sizes: a resized copy is checked at its own scale, not as a stranger."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from math import prod

from cgap.frames.frame import MOST_PIXELS, MOST_REFERENCES, Frame, FramePlan, build_frame
from cgap.frames.looks import look, place_photo
from cgap.frames.placement import Placement, whole_placements
from cgap.reading.decoding import read_luma
from cgap.residuals.photo import Photo
from cgap.verdicts.enrolment import Known
from cgap.verdicts.memory import Memory, no_memory

# Only two turns against each of a few references are tried.
SAME_SENSOR = 4.5
SAME_PICTURE = 0.3


def mark_resized(known: Known, read: Callable[[str], bytes], memory: Memory = no_memory) -> Known:
    """Sets `resized` on shrunk references that carry the noise of their camera's largest ones."""
    by_camera = defaultdict(list)
    for camera, photo in known:
        by_camera[camera].append(photo)
    resized = {camera: _find_resized(photos, read, memory) for camera, photos in by_camera.items()}
    return [(name, replace(one, resized=one.sha256 in resized[name])) for name, one in known]


def _find_resized(
    references: Sequence[Photo], read: Callable[[str], bytes], memory: Memory
) -> set[str]:
    usable = [photo for photo in references if photo.code]
    largest = max((_pixels(photo) for photo in usable), default=0)
    smaller = [photo for photo in usable if _pixels(photo) < largest <= MOST_PIXELS]
    resized: set[str] = set()
    for original in [photo for photo in usable if _pixels(photo) == largest][:MOST_REFERENCES]:
        plan = FramePlan((original.width, original.height), ((original.sha256, 0),), True)
        frame = cache(partial(build_frame, plan, read))
        for photo in smaller:
            for placement in whole_placements((photo.width, photo.height), plan.size):
                if photo.sha256 not in resized:
                    measure = partial(_likeness, partial(read, photo.sha256), frame, placement)
                    score, correlation = memory(photo.sha256, (plan.key, placement), measure)
                    if score > SAME_SENSOR or correlation > SAME_PICTURE:
                        resized.add(photo.sha256)
    return resized


def _likeness(
    read: Callable[[], bytes], frame: Callable[[], Frame], placement: Placement
) -> tuple[float, float]:
    whole, placement = place_photo(read_luma(read()), frame(), placement)
    seen = look(whole, frame(), placement)
    return seen.found.score, seen.correlation


def _pixels(photo: Photo) -> int:
    return prod((photo.width, photo.height))
