"""Find groups that are one sensor at different zoom or focus settings.

A camera that corrects its lens rescales the pattern a little with each setting. Two such groups
agree near the centre alone, until one is rescaled; then they must link under the usual rules.
They stay separate fingerprints, because a photo lines up with only one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from cgap.grouping.comparison import compare, plain_score
from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.membership import MEMBER_SHARE, is_established, may_join
from cgap.index.search import rough_scores
from cgap.residuals.cells import CELL, TURNS, cell_count, to_cells, to_square

CENTRE_CELLS = cell_count(128)
FEWEST_CELLS = cell_count(256)
ROUGH_AT_CENTRE = 4.5
# The centre must correlate this many times better than the window; a second body's does not.
CENTRE_LEAD = 1.5
# Beyond these, even the centre is out of line.
SCALES = 1 + np.arange(-19, 20, 2) / 1000
# The best of many scales must stand far above chance.
THRESHOLD_FACTOR = 2
# Something in the pictures would line up best as it is.
LEAST_GAIN = 1.3

# Each group of one sensor, and its turn from the first one's frame.
Family = dict[Fingerprint, int]


def find_families(
    fingerprints: Sequence[Fingerprint], threshold: float
) -> dict[Fingerprint, Family]:
    """The family of each of `fingerprints`; most have only themselves."""
    families = {fingerprint: {fingerprint: 0} for fingerprint in fingerprints}
    for first, second, turn in _agreeing_centres(fingerprints):
        joining, joined = families[first], families[second]
        if joining is not joined and _link_when_rescaled(first, second, turn, threshold):
            step = joined[second] + turn - joining[first]
            joined |= {group: (own + step) % TURNS for group, own in joining.items()}
            families |= dict.fromkeys(joining, joined)
        first.release()
        second.release()
    return families


def with_family_names(fingerprint: Fingerprint, family: Family) -> Fingerprint:
    """With a reference of each camera that names another group of its family, outside its sums."""
    borrowed = {
        member.camera: member.turned(family[fingerprint] - turn)
        for group, turn in family.items()
        for member in group.references
        if not member.disputed and member.camera not in fingerprint.cameras
    }
    if not borrowed or (fingerprint.references and not fingerprint.cameras):
        return fingerprint
    names = (replace(member, counted=False, borrowed=True) for member in borrowed.values())
    return replace(fingerprint, members=(*fingerprint.members, *names))


def _agreeing_centres(
    fingerprints: Sequence[Fingerprint],
) -> Iterator[tuple[Fingerprint, Fingerprint, int]]:
    groups = [one for one in fingerprints if is_established(one) and one.cells >= FEWEST_CELLS]
    centres = [group.signs[:CENTRE_CELLS] for group in groups]
    rough = rough_scores(centres, centres)
    for row, column, turn in np.argwhere(rough > ROUGH_AT_CENTRE).tolist():
        if row > column:
            first, second = groups[row], groups[column]
            whole = rough_scores([first.signs], [second.signs])[0, 0, turn]
            widening = np.sqrt(min(first.cells, second.cells) / CENTRE_CELLS)
            if rough[row, column, turn] * widening > CENTRE_LEAD * whole:
                yield first, second, turn


def _link_when_rescaled(
    first: Fingerprint, second: Fingerprint, turn: int, threshold: float
) -> bool:
    square = Image.fromarray(to_square(first.sums.residual))
    trials = (first.with_residual(_rescaled(square, scale)) for scale in SCALES)
    best = max(trials, key=lambda trial: plain_score(trial, second, turn))
    found = compare(best, second, turn)
    return (
        not (found.repeats or found.pattern.any())
        and found.share >= MEMBER_SHARE
        and plain_score(best, second, turn) > LEAST_GAIN * plain_score(first, second, turn)
        and may_join(best, second, found, THRESHOLD_FACTOR * threshold)
    )


def _rescaled(square: Image.Image, scale: float) -> np.ndarray:
    shift = square.width / 2 * (1 - scale)
    matrix = scale, 0, shift, 0, scale, shift
    moved = square.transform(square.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    return to_cells(np.asarray(moved), CELL)
