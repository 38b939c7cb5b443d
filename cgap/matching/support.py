"""Which parts of a photo support a match: collages and splices match only in part."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from cgap.compiled import inlined, kernel
from cgap.matching.comparison import Blocks, Evidence, NearDuplicate
from cgap.matching.shared_content import part_sums
from cgap.matching.sums import Sums, block_products, weight_of
from cgap.residuals.grid import BLOCK

ROWS, MOST_COLUMNS, PARTS = 12, 24, 4
SUPPORTS, LACKS, UNDECIDED = "#", ".", "?"
PART_SCORE = 2.0
# Of the photo, and of its short side. Less than this can be a lamp, or a smoothed face.
SMALLEST_AREA, SMALLEST_SIDE = 0.06, 1 / 6
# A gap holds less than this share of what the rest suggests, by this many standard deviations.
GAP_SHARE, GAP_SHORTFALL = 0.2, 4.5
# Phones smooth some subjects almost bare, so it takes more to call a smaller part a gap.
LARGE_AREA, BARE_SHARE, BARE_SHORTFALL = 0.45, 0.1, 7.0
# Phones brighten and denoise the corners, which takes up to this much of the fingerprint there.
CORNER_LOSS = 0.6
# A part on its own must look like a whole true photo, and it is one of thousands tried.
PART_SHARE = 0.6
PART_PENALTY = 1.3
# Of its original's noise: what a copy keeps in every cell that has this share of a good one's.
KEPT_BY_A_COPY, LEAST_NOISE = 0.1, 0.1


class Support(NamedTuple):
    """Of cells over the photo as it lies on its long side."""

    cells: Blocks
    lacking: np.ndarray
    best_part: float = 0.0  # the highest score of a part that is as strong as a true photo

    @property
    def is_partial(self) -> bool:
        return bool(self.lacking.any())

    def map(self, turn: int = 0) -> str:
        """Rows from the top, separated by "/". `turn` leads to the photo as it is stored."""
        around = (cv2.blur(grid * ~self.lacking, (3, 3)) * 9 for grid in self.cells)
        return _marks(Blocks(*around), self.lacking, self.cells.variance > 0, turn)

    def parts(self, turn: int = 0) -> str:
        """The same in four rows of four."""
        lacking = part_sums(self.lacking * 1, PARTS) > 0.3 * self.lacking.size / PARTS**2
        parts = Blocks(*(part_sums(grid, PARTS) for grid in self.cells))
        return _marks(parts, lacking, parts.variance > 0, turn)


def assess_support(evidence: Evidence) -> Support:
    assert evidence.blocks
    cells = _fading_outward(_in_cells(evidence, evidence.blocks))
    seen = cells.variance > 0
    corners = _rectangles(seen.shape)
    totals = np.array([cv2.integral(grid) for grid in (*cells, seen / max(seen.sum(), 1))])
    gap, is_around, best_part = _scan(totals, corners)
    lacking = np.zeros(seen.shape, bool)
    if gap >= 0:
        top, bottom, left, right = corners[gap]
        lacking[top:bottom, left:right] = True
        lacking ^= is_around
    return Support(cells, lacking & seen, best_part)


@kernel
def _scan(totals: np.ndarray, corners: np.ndarray) -> tuple[int, bool, float]:
    """The rectangle of the clearest gap, or -1; whether the gap lies around it; the best part.

    `totals` are the integral images of the cells' `Blocks`, and of their shares of the area.
    """
    gap, gap_is_around, clearest, is_certain, best_part = -1, False, 0.0, False, 0.0
    whole = _within(totals, 0, totals.shape[1] - 1, 0, totals.shape[2] - 1)
    for n in range(len(corners)):
        inside = _within(totals, corners[n, 0], corners[n, 1], corners[n, 2], corners[n, 3])
        a, b, c, d = inside
        around = whole[0] - a, max(whole[1] - b, 0.0), max(whole[2] - c, 0.0), 1 - d
        # What lacks the fingerprint may also be everything around an inset.
        for is_around in (False, True):
            part, rest = (around, inside) if is_around else (inside, around)
            observed, expected, variance, area = part
            if observed >= PART_SHARE * expected:
                best_part = max(best_part, observed / np.sqrt(variance + 1e-9) - PART_PENALTY)
            # Each part is judged against the rest, so that a uniformly faint photo has no gap.
            ratio = min(expected / (rest[1] + 1e-20), 1e6)
            due = min(rest[0] * ratio, expected)
            if observed >= GAP_SHARE * due:
                continue
            deviation = np.sqrt(variance + rest[2] * ratio**2 + 1e-9)
            contrast = (rest[0] * ratio - observed) / deviation
            if contrast > GAP_SHORTFALL:
                is_bare = observed < BARE_SHARE * due and contrast > BARE_SHORTFALL
                is_certain |= is_bare or area >= LARGE_AREA
                if contrast > clearest:
                    gap, gap_is_around, clearest = n, is_around, contrast
    return gap if is_certain else -1, gap_is_around, best_part


@inlined
def _within(totals: np.ndarray, top: int, bottom: int, left: int, right: int) -> tuple[float, ...]:
    def total(n: int) -> float:
        above = totals[n, top, right] - totals[n, top, left]
        return totals[n, bottom, right] - totals[n, bottom, left] - above

    return total(0), max(total(1), 0.0), max(total(2), 0.0), total(3)


def support_of_copy(evidence: Evidence, pair: NearDuplicate) -> Support:
    """Where a copy still has the noise of its original."""
    camera = evidence.fingerprint
    copy = Sums.of(pair.first.residual, evidence.transform, camera.frame)
    original = camera.only([pair.second]).sums
    weight = weight_of(pair.first.residual, max(evidence.transform.scale))
    products = block_products(copy.values, original.values) / weight
    due = np.maximum(copy.value_squares / weight**2, original.value_squares)
    cells = _in_cells(evidence, Blocks(products, due, due**2 / BLOCK**2))
    has_noise = cells.predicted > LEAST_NOISE * np.quantile(cells.predicted, 0.75)
    has_noise &= pair.second.residual.scales.all()  # a concealed one keeps too little to tell
    return Support(cells, has_noise & (cells.observed < KEPT_BY_A_COPY * cells.predicted))


def _in_cells(evidence: Evidence, blocks: Blocks) -> Blocks:
    """Each of the fingerprint's blocks goes to the cell of the photo that lies on it."""
    frame = evidence.frame
    shape = ROWS, min(PARTS * round(ROWS * frame.width / frame.height / PARTS), MOST_COLUMNS)
    down, across = (
        ((np.arange(length // BLOCK) + 0.5) * BLOCK * count / length).astype(int)
        for length, count in zip(frame.shape, shape, strict=True)
    )
    numbers = (1 + down[:, None] * shape[1] + across).astype(np.float32)
    warp = evidence.transform.warp(frame, evidence.fingerprint.frame)
    owners = warp.map(numbers, BLOCK).astype(int).ravel()
    sums = (np.bincount(owners, grid.ravel(), 1 + shape[0] * shape[1]) for grid in blocks)
    return Blocks(*(one[1:].reshape(shape) for one in sums))


def _fading_outward(cells: Blocks) -> Blocks:
    down, across = (np.linspace(-1, 1, count) ** 2 for count in cells.observed.shape)
    kept = 1 - CORNER_LOSS * np.add.outer(down, across) / 2
    usual = np.average(kept, weights=cells.predicted + 1e-20)
    return cells._replace(predicted=cells.predicted * kept / usual)


@cache
def _rectangles(shape: tuple[int, int]) -> np.ndarray:
    """(rectangles, 4): top, bottom, left and right."""
    rows, columns = (np.array(np.triu_indices(n + 1, round(SMALLEST_SIDE * ROWS))) for n in shape)
    corners = np.vstack([rows.repeat(columns.shape[1], 1), np.tile(columns, rows.shape[1])])
    areas = (corners[1] - corners[0]) * (corners[3] - corners[2]) / (shape[0] * shape[1])
    return corners.T[(areas >= SMALLEST_AREA) & (areas <= 1 - SMALLEST_AREA)].copy()


def _marks(sums: Blocks, lacking: np.ndarray, seen: np.ndarray, turn: int) -> str:
    supporting = seen & (sums.observed > PART_SCORE * np.sqrt(np.abs(sums.variance)))
    marks = np.where(lacking, LACKS, np.where(supporting, SUPPORTS, UNDECIDED))
    return "/".join(map("".join, np.rot90(marks, turn)))
