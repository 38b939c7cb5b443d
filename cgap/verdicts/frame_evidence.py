"""What a whole photo shows against a camera's frame, under the rules of evidence."""

from typing import NamedTuple

import numpy as np

from cgap.frames.looks import Look, look, place_photo
from cgap.frames.placement import Placement
from cgap.frames.whole import Whole
from cgap.grouping.strength import Strength
from cgap.grouping.support import assess_support
from cgap.grouping.takes import COPY_RESIDUAL
from cgap.verdicts.frame_library import FrameLibrary


class FrameEvidence(NamedTuple):
    """It does not depend on the threshold, so it outlasts a change in the size of the case."""

    reach: float = 0.0  # the highest threshold at which the photo links
    score: float = 0.0
    support: str = ""
    is_partial: bool = False
    repeated: str = ""  # the hash of a reference that shows the same picture
    is_copy: bool = False  # of that reference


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
    if seen.found.parts is None or not (reach := seen.reach()):
        return FrameEvidence()
    support = assess_support(seen.found.parts.turned(turn))
    return FrameEvidence(reach, seen.found.score, support.map, support.is_partial, repeated)
