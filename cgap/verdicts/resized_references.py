"""References of mixed sizes: a resized copy is checked at its own scale, not as a stranger."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

from cgap.frames.frame import MOST_PIXELS, MOST_REFERENCES, FramePlan, build_frame
from cgap.frames.looks import look, place_photo
from cgap.frames.placement import whole_placements
from cgap.reading.decoding import read_luma
from cgap.residuals.photo import Photo
from cgap.verdicts.enrolment import Known

# Only two turns against each of a few references are tried.
SAME_SENSOR = 4.5
SAME_PICTURE = 0.3


def mark_resized(known: Known, read: Callable[[str], bytes]) -> Known:
    """Sets `resized` on shrunk references that carry the noise of their camera's largest ones."""
    by_camera = defaultdict(list)
    for camera, photo in known:
        by_camera[camera].append(photo)
    resized = {camera: _find_resized(photos, read) for camera, photos in by_camera.items()}
    return [(name, replace(one, resized=one.sha256 in resized[name])) for name, one in known]


def _find_resized(references: Sequence[Photo], read: Callable[[str], bytes]) -> set[str]:
    usable = [photo for photo in references if photo.code]
    largest = max((_pixels(photo) for photo in usable), default=0)
    resized: set[str] = set()
    for original in [photo for photo in usable if _pixels(photo) == largest][:MOST_REFERENCES]:
        size = original.width, original.height
        untried = [
            (photo, placement)
            for photo in usable
            if _pixels(photo) < largest <= MOST_PIXELS and photo.sha256 not in resized
            for placement in whole_placements((photo.width, photo.height), size)
        ]
        if untried:
            frame = build_frame(FramePlan(size, ((original.sha256, 0),), True), read)
        for photo, placement in untried:
            whole, placement = place_photo(read_luma(read(photo.sha256)), frame, placement)
            seen = look(whole, frame, placement)
            if seen.found.score > SAME_SENSOR or seen.correlation > SAME_PICTURE:
                resized.add(photo.sha256)
    return resized


def _pixels(photo: Photo) -> int:
    return prod((photo.width, photo.height))
