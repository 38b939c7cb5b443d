"""The correlation around a match, and the photos that stand behind it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from cgap.frames.looks import look, place_photo
from cgap.frames.placement import Placement, whole_placements
from cgap.grouping.comparison import plain_score
from cgap.grouping.fingerprint import Fingerprint, Member, in_frame
from cgap.grouping.takes import find_repeats
from cgap.reading.decoding import read_luma
from cgap.residuals.cells import to_square
from cgap.residuals.photo import Photo
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.frame_evidence import repeated_reference
from cgap.verdicts.frame_library import FrameLibrary

RADIUS = 20


class Peak(NamedTuple):
    surface: np.ndarray | None  # by shift, in standard deviations; None if nothing is independent
    members: Sequence[Member]


def window_peak(photo: Photo, row: Mapping[str, Any], catalogue: Catalogue) -> Peak:
    """`row` is the photo's row of the results."""
    single, turn = Fingerprint.of(photo), row["rotation"] // 90
    own = [entry.fingerprint for entry in catalogue.entries if entry.group == row["group"]]
    others = max(own, key=lambda fingerprint: plain_score(single, fingerprint, turn))
    catalogue.sums.keep(*own)
    repeated = {repeat.second for repeat in find_repeats(single, others, turn)}
    if not set(others.counted) - repeated:
        return Peak(None, others.members)
    others = others.without(repeated)
    cells = min(single.cells, others.cells)
    squares = single.sums.residual[:cells], in_frame(others.sums.residual, cells, turn)
    return Peak(_surface(*map(to_square, squares)), others.counted)


def frame_peak(data: bytes, row: Mapping[str, Any], frames: FrameLibrary) -> Peak:
    camera, turn, luma = row["camera"], row["rotation"] // 90, read_luma(data)
    (entry, plan), frame = frames.plans[camera], frames.frame(camera)
    placement = Placement(turn, left=row["offset_x"], top=row["offset_y"])
    if row["scale"] != 1:
        fits = whole_placements((row["width"], row["height"]), frame.size)
        placement = next(fit for fit in fits if fit.turn == turn)
    whole, placement = place_photo(luma, frame, placement)
    seen, used = look(whole, frame, placement), list(plan.references)
    if seen.repeats_a_reference:
        *_, used = repeated_reference(whole, frames, camera, placement)
        if not used:
            return Peak(None, entry.fingerprint.references)
        seen = look(whole, frames.build_from(camera, used), placement)
    members = [m for m in entry.fingerprint.references if (m.sha256, m.turn) in used]
    return Peak(_surface(seen.photo, seen.frame), members)


def _surface(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    spectrum = scipy.fft.rfft2(first) * scipy.fft.rfft2(second).conj()
    surface = scipy.fft.irfft2(spectrum, first.shape)
    shifts = np.arange(-RADIUS, RADIUS + 1)
    return surface[np.ix_(shifts, shifts)] / (1.4826 * np.median(np.abs(surface[::3, ::3])))
