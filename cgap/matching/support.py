"""Which parts of a photo support a match: collages and splices match only in part."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from cgap.matching.comparison import Blocks, Evidence
from cgap.matching.shared_content import part_sums

PARTS = 4
SUPPORTS, LACKS, UNDECIDED = "#", ".", "?"
PART_SCORE = 2.0
# A gap holds less than this share of what the rest suggests, by this many standard deviations.
GAP_SHARE, GAP_SHORTFALL = 0.25, 4.5
# A part on its own must look like a whole true photo, and it is one of about a hundred tried.
PART_SHARE = 0.6
PART_PENALTY = 1.0


def _rectangles() -> np.ndarray:
    spans = list(combinations_with_replacement(range(PARTS), 2))
    masks = np.zeros((len(spans), len(spans), PARTS, PARTS), bool)
    for row, (top, bottom) in enumerate(spans):
        for column, (left, right) in enumerate(spans):
            masks[row, column, top : bottom + 1, left : right + 1] = True
    areas = masks.sum(axis=(2, 3))
    rectangles = masks[(areas >= PARTS) & (areas <= 3 * PARTS)]
    # What lacks the fingerprint may also be everything around an inset.
    return np.concatenate([rectangles, ~rectangles])


RECTANGLES = _rectangles()


class Support(NamedTuple):
    map: str  # four rows of four, top first, separated by "/"
    is_partial: bool  # a quarter or more clearly lacks the fingerprint
    best_part: float  # the highest score of a part that is as strong as a true photo


def assess_support(evidence: Evidence, turn: int = 0) -> Support:
    """`turn` is from the photo lying on its long side to the photo as stored."""
    assert evidence.blocks
    covered = (part_sums(grid[evidence.covered], PARTS) for grid in evidence.blocks)
    parts = Blocks(*(np.rot90(grid, evidence.transform.rotation + turn) for grid in covered))
    observed, expected, variance = within = [(RECTANGLES * g).sum(axis=(1, 2)) for g in parts]
    scores, due = (total / np.sqrt(variance + 1e-20) for total in (observed, expected))
    # Each rectangle is judged against the rest, so that a uniformly faint photo has no gap.
    rest = Blocks(*(grid.sum() - inside for grid, inside in zip(parts, within, strict=True)))
    ratio = np.clip(expected / (rest.predicted + 1e-20), 0, 1e6)
    contrast = (rest.observed * ratio - observed) / np.sqrt(
        variance + rest.variance * ratio**2 + 1e-20
    )
    due_here = np.minimum(rest.observed * ratio, expected)
    gaps = (observed < GAP_SHARE * due_here) & (contrast > GAP_SHORTFALL)
    lacking = RECTANGLES[np.argmax(np.where(gaps, contrast, -np.inf))] & gaps.any()
    supporting = parts.observed > PART_SCORE * np.sqrt(parts.variance)
    marks = np.where(lacking, LACKS, np.where(supporting, SUPPORTS, UNDECIDED))
    strong = np.where(scores >= PART_SHARE * due, scores - PART_PENALTY, 0)
    return Support("/".join(map("".join, marks)), bool(gaps.any()), float(strong.max()))
