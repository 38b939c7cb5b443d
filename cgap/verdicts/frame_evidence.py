"""What a whole photo shows against a camera's frame, under the rules of evidence."""

from typing import NamedTuple

import numpy as np

from cgap.frames.frame import Frame
from cgap.frames.looks import Look, look, place_photo
from cgap.frames.placement import Placement
from cgap.frames.whole import Whole
from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.strength import Strength, expected_strength
from cgap.grouping.support import assess_support
from cgap.grouping.takes import COPY_RESIDUAL, find_repeats
from cgap.residuals.cells import TURNS
from cgap.verdicts.catalogue import Entry
from cgap.verdicts.frame_library import FrameLibrary


class FrameEvidence(NamedTuple):
    """It does not depend on the threshold, so it outlasts a change in the size of the case."""

    reach: float = 0.0  # the highest threshold at which the photo links
    score: float = 0.0
    share: float = 0.0
    is_faint: bool = False  # the share is too low, whatever else may be wrong
    support: str = ""
    is_partial: bool = False
    repeated: str = ""  # the hash of a reference that shows the same picture
    is_copy: bool = False  # of that reference


def due_strength(
    photo: Fingerprint, frame: Frame, placement: Placement, camera: Entry, home: Entry | None
) -> Strength:
    """What to expect of the photo if it is the camera's: the highest of the measures."""
    # As for windows, a brighter, smoother photo must do better.
    boost = max(photo.response / Fingerprint(camera.fingerprint.references).response, 1)
    measures = [(frame.strength * boost, frame.certainty)]
    if not frame.certainty:
        measures = _measured_without(photo, camera.fingerprint) or measures
    if home:
        # A photo that has a group of its own is as strong as that group.
        # Among resized copies, though, the strength is no measure of their camera's.
        own = _measured_without(photo, home.fingerprint)
        measures += own if placement.scale == (1, 1) else [(strength, 0.0) for strength, _ in own]
    strengths, certainties = zip(*measures, strict=True)
    return round(max(strengths), 3), round(max(certainties), 3)


def _measured_without(photo: Fingerprint, group: Fingerprint) -> list[Strength]:
    """A photo that helped to measure the strength would be sure to reach it."""
    repeated = {r.second for turn in range(TURNS) for r in find_repeats(photo, group, turn)}
    others = tuple(member for member in group.counted if member not in repeated)
    return [expected_strength(photo, Fingerprint(others))] if len(others) > 1 else []


def examine_frame(
    luma: np.ndarray, frames: FrameLibrary, camera: str, placement: Placement, strength: Strength
) -> FrameEvidence:
    frame = frames.frame(camera)
    whole, placement = place_photo(luma, frame, placement)
    seen, repeated = look(whole, frame, placement, strength), ""
    if seen.repeats_a_reference:
        repeated, correlation, others = repeated_reference(whole, frames, camera, placement)
        if correlation > COPY_RESIDUAL:
            return FrameEvidence(repeated=repeated, is_copy=True)
        if not others:
            return FrameEvidence()
        seen = look(whole, frames.build_from(camera, others), placement, strength)
    return _weigh(seen, placement.turn, repeated)


def repeated_reference(
    photo: Whole, frames: FrameLibrary, camera: str, placement: Placement
) -> tuple[str, float, list[tuple[str, int]]]:
    """The likest reference's hash and correlation, and the references that show other pictures."""
    correlations, others = {}, []
    for reference in frames.plans[camera][1].references:
        alone = look(photo, frames.build_from(camera, [reference]), placement)
        correlations[reference[0]] = alone.correlation
        others += [] if alone.repeats_a_reference else [reference]
    likest = max(correlations, key=correlations.__getitem__)
    return likest, correlations[likest], others


def _weigh(seen: Look, turn: int, repeated: str) -> FrameEvidence:
    found = seen.found
    if found.parts is None:
        return FrameEvidence()
    is_faint = not (found.beyond_same_model and found.may_name_a_camera)
    support = assess_support(found.parts.turned(turn))
    facts = found.score, found.share, is_faint, support.map, support.is_partial, repeated
    return FrameEvidence(seen.reach(), *facts)
