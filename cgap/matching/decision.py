"""Turn evidence into a verdict: the one place where a match is decided."""

from enum import StrEnum
from math import hypot
from typing import NamedTuple

import numpy as np

from cgap.matching import fitted
from cgap.matching.bands import Bands
from cgap.matching.comparison import LEAST_SCORE, Evidence, compare
from cgap.matching.echoes import Artefact
from cgap.matching.self_agreement import halves
from cgap.matching.support import assess_support
from cgap.matching.thresholds import raised

# Two bodies of one model share up to about this much of their pattern.
SAME_MODEL_SHARE = 0.15
# Of the predicted score: what only an unusually strong photo from a second body reaches.
CLEAR_SHARE = 0.7
# A camera of which nothing is known may be far stronger than is assumed, and its model too.
LEAST_SHARE_UNMEASURED = 0.5
# A second body's streakiness is about 0.7, so a photo that may be one is allowed less.
MOST_STREAKINESS_IN_DOUBT = 0.42
# Of the low band's part of a score, given the whole.
LOW_BAND_DEVIATION = 0.45
# In standard deviations: how far a match must stand above a second body, or above an artefact...
ABOVE_NON_UNIQUE = 4.25
# ...and how far a score must fall short of a true photo's to contradict it.
SHORTFALL = 4.5
PART_SHORTFALL = 2.5
MOST_SHARED_DETAIL, MOST_MASKED, MOST_SHARE = 4.0, 0.5, 2.0
LEAST_SPREAD = 0.8
WIDE_SEARCH = 100  # transforms
# The seam of a collage gives less than the second.
SMALLEST_CLUMPING, SEAM_CLUMPING = 0.35, 0.18
# In standard deviations. The lower one holds unless a fingerprint's own members are free of it.
CLEAR_CLUMPING, SUSPECT_CLUMPING = 4.0, 2.5
# Shares of a photo, from its sharpest blocks on. Portrait mode leaves those alone.
SHARP_PARTS = (0.08, 0.3)


class Reason(StrEnum):
    """The `reason_code` of a result."""

    MATCH = "match"
    PARTIAL_MATCH = "partial_match"
    COPY = "copy"
    EDITED_COPY = "edited_copy"
    ABSENT = "absent"
    LOW_POWER = "low_power"
    SAME_PICTURE = "same_picture"
    SHARED_CONTENT = "shared_content"
    PARTIAL = "partial"
    PATCHY = "patchy"
    ECHOES = "echoes"
    STREAKS = "streaks"
    HIGH_BAND_ONLY = "high_band_only"
    BLURRED_ONLY = "blurred_only"
    TOO_FAINT = "too_faint"
    UNMEASURED = "unmeasured"
    # These concern a case's cameras together, or the file, and `decide` gives none of them.
    OTHER_BODY = "other_body"
    SEVERAL_CAMERAS = "several_cameras"
    SEVERAL_NAMES = "several_names"
    DISPUTED_REFERENCE = "disputed_reference"
    REFERENCES_DISAGREE = "references_disagree"
    NOT_COMPARABLE = "not_comparable"
    NO_CAMERA = "no_camera"
    NOT_SEARCHED = "not_searched"
    CARRIED_OVER = "carried_over"
    NOT_ASSESSABLE = "not_assessable"
    UNREADABLE = "unreadable"


ARTEFACTS = frozenset({Reason.ECHOES, Reason.STREAKS, Reason.HIGH_BAND_ONLY, Reason.BLURRED_ONLY})


class Decision(NamedTuple):
    verdict: str  # "match", "inconclusive" or "no_match"
    reason: Reason

    @property
    def is_match(self) -> bool:
        return self.verdict == "match"


def decide(evidence: Evidence, threshold: float) -> Decision:
    """`threshold` is in standard deviations, for one transform."""
    threshold = raised(threshold, evidence.tries)
    if evidence.score >= threshold:
        doubt = _doubt(evidence, threshold)
        if not doubt:
            return _match(evidence)
        may_be_a_part = doubt == Reason.PATCHY or not beyond_same_model(evidence)
        if not (may_be_a_part and _has_part(evidence, threshold)):
            return Decision("inconclusive", doubt)
    if _has_part(evidence, threshold):
        return Decision("inconclusive", Reason.PARTIAL)
    if any(not pair.is_one_file for pair in evidence.near_duplicates):
        return Decision("inconclusive", Reason.SAME_PICTURE)
    if evidence.shares_content or _rests_on_content(evidence):
        return Decision("inconclusive", Reason.SHARED_CONTENT)
    has_power = fitted.USUAL_SHARE * evidence.least_predicted >= threshold
    # A stabiliser may have moved a clip's frames in ways that could not be undone.
    has_power &= not evidence.has_clip
    return Decision("no_match", Reason.ABSENT if has_power else Reason.LOW_POWER)


def beyond_same_model(evidence: Evidence) -> bool:
    """Whether it clearly exceeds what a second body of the model would reach."""
    margin = evidence.score - SAME_MODEL_SHARE * evidence.predicted
    least = fitted.LEAST_SHARE if evidence.is_measured else LEAST_SHARE_UNMEASURED
    return evidence.share >= least and margin >= ABOVE_NON_UNIQUE


def contradicts(score: np.ndarray | float, predicted: np.ndarray | float) -> np.ndarray:
    """Whether a score is too low for one sensor."""
    usual = fitted.USUAL_SHARE * np.asarray(predicted)
    return (score < fitted.LEAST_SHARE * usual) & (usual - score > SHORTFALL)


def _doubt(evidence: Evidence, threshold: float) -> Reason | None:
    """Why a score above the threshold need not come from one sensor."""
    assert evidence.blocks
    score = evidence.score
    if _rests_on_content(evidence):
        return Reason.SHARED_CONTENT
    if score - evidence.leftover < ABOVE_NON_UNIQUE or any(
        _may_explain(artefact, score) for artefact in evidence.artefacts
    ):
        return Reason.ECHOES
    # What the fingerprint's own photos share shows its nature more clearly than one photo can.
    own = halves(evidence.fingerprint).bands
    if band := _missing_band(evidence.bands, evidence.share) or _missing_band(own, 1):
        return band
    if _sharp_parts_lack(evidence, PART_SHORTFALL):
        return Reason.BLURRED_ONLY
    if not beyond_same_model(evidence):
        return Reason.TOO_FAINT if evidence.is_measured else Reason.UNMEASURED
    # A fingerprint covers the frame; what only some parts show is something in the picture.
    return Reason.PATCHY if evidence.spread_score < LEAST_SPREAD * threshold else None


def _missing_band(bands: Bands, share: float) -> Reason | None:
    whole, streakiness, low = bands
    # A second body is dim without the high band, but need not be with it.
    is_clear = low is None and share >= CLEAR_SHARE
    most = fitted.MOST_STREAKINESS if is_clear else MOST_STREAKINESS_IN_DOUBT
    if whole > LEAST_SCORE and abs(streakiness) > max(PART_SHORTFALL, most * whole):
        return Reason.STREAKS
    if (
        low is not None
        and whole > LEAST_SCORE
        and low + LOW_BAND_DEVIATION * PART_SHORTFALL < fitted.LOW_BAND_SHARE * whole
    ):
        return Reason.HIGH_BAND_ONLY
    return None


def _may_explain(artefact: Artefact, score: float) -> bool:
    rest = score - max(artefact.score, 0)
    # Strong grain has a part without echoes, which may be as strong as the part with them.
    return rest < max(ABOVE_NON_UNIQUE * hypot(1, artefact.deviation), score / 2)


def _match(evidence: Evidence) -> Decision:
    if not assess_support(evidence).is_partial:
        return Decision("match", Reason.MATCH)
    # A pasted subject and portrait mode leave the same gap. The camera's own photos tell which.
    assert evidence.photo
    both = halves(evidence.fingerprint).halves or halves(evidence.photo).halves
    own = compare(both[0], both[1]) if both else None
    if not (own and own.blocks):
        return Decision("inconclusive", Reason.PARTIAL)
    if assess_support(own).is_partial or all(_sharp_parts_lack(one, 0) for one in (evidence, own)):
        return Decision("inconclusive", Reason.BLURRED_ONLY)
    return Decision("match", Reason.PARTIAL_MATCH)


def _sharp_parts_lack(evidence: Evidence, margin: float) -> bool:
    """Whether they hold less than a sensor's would, given the whole, by so many deviations."""
    assert evidence.blocks
    parts = (evidence.blocks.total(evidence.sharpest(share)) for share in SHARP_PARTS)
    least = fitted.DETAIL_SHARE * evidence.share
    return any(observed + margin < least * predicted for observed, predicted in parts)


def _rests_on_content(evidence: Evidence) -> bool:
    if _is_print(evidence):
        return True
    # A clip averages its noise away and keeps its scene, and a wide search lines scenes up.
    if evidence.has_clip or evidence.tries > WIDE_SEARCH:
        return evidence.shares_content or evidence.shared_detail > MOST_SHARED_DETAIL
    # Content that is found nearly everywhere, or beside too high a score, was not all found.
    if evidence.shares_content and (evidence.masked > MOST_MASKED or evidence.share > MOST_SHARE):
        return True
    return evidence.shared_detail > max(MOST_SHARED_DETAIL, evidence.score / 2)


def _is_print(evidence: Evidence) -> bool:
    size, score = evidence.clumping
    # Print that covers part of the frame is uneven on a large scale too.
    if score > CLEAR_CLUMPING:
        is_uneven = size * evidence.score > SMALLEST_CLUMPING * evidence.spread_score
        return is_uneven and size > SEAM_CLUMPING
    if score < SUSPECT_CLUMPING or size < SMALLEST_CLUMPING:
        return False
    own = halves(evidence.fingerprint).clumping
    return not evidence.is_measured or own.score > CLEAR_CLUMPING


def _has_part(evidence: Evidence, threshold: float) -> bool:
    if not evidence.blocks or _rests_on_content(evidence):
        return False
    support = assess_support(evidence)
    return support.is_partial and support.best_part > threshold
