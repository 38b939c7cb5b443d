"""Propose where in a camera's frame a crop lies."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import ceil, prod

import numpy as np

from cgap.matching.echoes import CrossCorrelation
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import TURNS, Transform, aligned, is_alike, swapped
from cgap.residuals.grid import Frame

PEAKS = 4


def crop_turns(photo: Frame, frame: Frame) -> list[int]:
    if aligned(photo, frame) or is_alike(photo, frame):
        return []
    return [turn for turn in range(TURNS) if all(np.less_equal(swapped(photo, turn), frame))]


def shift_count(photo: Frame, frame: Frame) -> int:
    spans = (np.subtract(frame, swapped(photo, turn)) + 1 for turn in crop_turns(photo, frame))
    return int(sum(map(np.prod, spans)))


def best_shifts(photo: Fingerprint, camera: Fingerprint) -> Iterator[tuple[Transform, float]]:
    """For each turn, the best place to the pixel, and its score."""
    values, own = camera.summary.levels().values(), photo.summary.levels().values()
    step = np.array(camera.frame.step[::-1])
    for turn in crop_turns(photo.frame, camera.frame):
        room = np.subtract(camera.frame, swapped(photo.frame, turn))[::-1]
        # With odd room, the middle lies between two pixels.
        start = room % 2 / 2
        warp = Transform(turn, shift=tuple(start[::-1].tolist())).warp(photo.frame, camera.frame)
        cross = CrossCorrelation(values, warp.values(own))
        spans = [np.arange(-reach, reach + 1) for reach in np.ceil(room / 2 / step).astype(int)]
        allowed = cross.surface.take(spans[0], 0).take(spans[1], 1)
        best = np.argpartition(-allowed.ravel(), min(PEAKS, allowed.size) - 1)[:PEAKS]
        peaks = np.column_stack(
            [s[n] for s, n in zip(spans, np.divmod(best, allowed.shape[1]), strict=True)]
        )
        reach = ceil(step.max() / 2)
        nearby = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
        pixels = (np.rint(peaks * step)[:, None] + nearby).reshape(-1, 2)
        scores = cross.at(pixels / step)
        down, across = (pixels[scores.argmax()] + start).tolist()
        yield Transform(turn, shift=(across, down)), float(scores.max())


def sizes_within_budget(
    sizes: Iterable[tuple[int, int]], budget: int
) -> frozenset[tuple[int, int]]:
    """Crops have sizes of their own, so the rarest sizes go first, and the largest among equals."""
    counts = Counter(sizes)
    order = sorted(counts, key=lambda size: (counts[size], -prod(size), size))
    totals = np.cumsum([counts[size] for size in order])
    return frozenset(order[: np.searchsorted(totals, budget, side="right")])
