"""Which parts of the window support a match: collages and splices match only in part."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from cgap.grouping.comparison import PARTS, Evidence, contradicts

SUPPORTS, LACKS, UNDECIDED = "#", ".", "?"
PART_SCORE = 2.0
# A part on its own must look like a whole true photo, and it is one of a hundred tried.
PART_SHARE = 0.6
PART_PENALTY = 1.0


def _rectangles() -> np.ndarray:
    spans = list(combinations_with_replacement(range(PARTS), 2))
    masks = np.zeros((len(spans), len(spans), PARTS, PARTS), bool)
    for row, (top, bottom) in enumerate(spans):
        for column, (left, right) in enumerate(spans):
            masks[row, column, top : bottom + 1, left : right + 1] = True
    return masks[masks.sum(axis=(2, 3)) >= PARTS]


RECTANGLES = _rectangles()


class Support(NamedTuple):
    map: str  # four rows of four, top first, separated by "/"
    is_partial: bool  # a quarter or more clearly lacks the fingerprint
    best_part: float  # the highest score of a part that is as strong as a true photo


def assess_support(parts: Evidence) -> Support:
    observed, expected, variance = ((RECTANGLES * grid).sum(axis=(1, 2)) for grid in parts)
    scores, due = (total / np.sqrt(variance + 1e-20) for total in (observed, expected))
    # Judge gaps against the photo's own level, so that a uniformly faint one has none.
    level = min(float(parts.observed.sum() / (parts.expected.sum() + 1e-20)) * 1.5, 1.0)
    gaps = contradicts(scores, due * level)
    lacking = RECTANGLES[np.argmax(np.where(gaps, due - 2 * scores, -np.inf))] & gaps.any()
    supporting = parts.observed > PART_SCORE * np.sqrt(parts.variance)
    marks = np.where(lacking, LACKS, np.where(supporting, SUPPORTS, UNDECIDED))
    strong = np.where(scores >= PART_SHARE * due, scores - PART_PENALTY, 0)
    return Support("/".join(map("".join, marks)), bool(gaps.any()), float(strong.max()))
