"""Lanczos resampling along the two axes, in floating point.

The libraries' own either round to grey levels or alias when they shrink, and both cost signal.
"""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np

from cgap.compiled import kernel

LOBES, TAPS_AT_ONCE = 3, 4
# In source values: a misalignment that no correlation notices.
NEGLIGIBLE = 0.1


class Axis(NamedTuple):
    """Value `n` of the `length` resampled ones lies at `start + n * step` in the source."""

    length: int
    start: float
    step: float

    @classmethod
    def centred(cls, length: int, source: int, step: float, offset: float = 0.0) -> "Axis":
        return cls(length, (source - 1) / 2 + offset - step * (length - 1) / 2, step)

    @property
    def is_a_cut(self) -> bool:
        drift = abs(self.step - 1) * self.length
        return drift + abs(self.start - round(self.start)) < NEGLIGIBLE

    def places(self) -> np.ndarray:
        return self.start + self.step * np.arange(self.length)

    def in_blocks(self, side: int) -> "Axis":
        """The same mapping for maps with one value for every `side` values."""
        start = (self.start + (self.step - 1) * (side - 1) / 2) / side
        return Axis(self.length // side, start, self.step)


def resample(plane: np.ndarray, down: Axis, across: Axis) -> np.ndarray:
    """Float32, and zero outside the source."""
    if down.is_a_cut and across.is_a_cut:
        return nearest(plane, down, across).astype(np.float32, copy=False)
    # Mixing whole rows vectorises well, so the second pass works on the transpose.
    for axis in (down, across):
        plane = cv2.transpose(_mix_rows(np.ascontiguousarray(plane), *taps(axis, len(plane))))
    return plane


def shrunk(plane: np.ndarray, step: float | np.ndarray) -> np.ndarray:
    """Around its middle, to one value for every `step`, or for so many down and across."""
    steps = np.broadcast_to(step, 2)
    lengths = np.rint(plane.shape / steps).astype(int).tolist()
    return resample(plane, *map(Axis.centred, lengths, plane.shape, steps.tolist()))


def nearest(plane: np.ndarray, down: Axis, across: Axis) -> np.ndarray:
    """Zero outside the source, and the source itself where nothing moves."""
    for number, axis in enumerate((down, across)):
        length = plane.shape[number]
        if not (axis.is_a_cut and axis.length == length and round(axis.start) == 0):
            places = np.floor(axis.places() + 0.5).astype(np.intp)
            plane = plane.take(places, number, mode="clip")
            plane.swapaxes(0, number)[(places < 0) | (places >= length)] = 0
    return plane


@lru_cache(256)
def taps(axis: Axis, source: int) -> tuple[np.ndarray, np.ndarray]:
    """For each resampled value, its first source value and the weights from there on."""
    width, places = max(axis.step, 1), axis.places()
    count = min(ceil(2 * LOBES * width / TAPS_AT_ONCE), source // TAPS_AT_ONCE) * TAPS_AT_ONCE
    first = np.ceil(places - count / 2).clip(0, source - count).astype(np.uint32)
    distances = (first[:, None] + np.arange(count) - places[:, None]) / width
    weights = np.sinc(distances) * np.sinc(distances / LOBES) * (np.abs(distances) < LOBES)
    inside = np.abs(places - (source - 1) / 2) <= source / 2
    weights *= (inside / np.where(inside, weights.sum(axis=1), 1))[:, None]
    return first, weights.astype(np.float32)


@kernel
def _mix_rows(plane: np.ndarray, firsts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    result = np.zeros((len(firsts), plane.shape[1]), np.float32)
    for y in range(len(firsts)):
        rows, own, line = plane[firsts[y] :], weights[y], result[y]
        for tap in range(0, len(own), TAPS_AT_ONCE):
            a, b, c, d = rows[tap], rows[tap + 1], rows[tap + 2], rows[tap + 3]
            p, q, r, s = own[tap], own[tap + 1], own[tap + 2], own[tap + 3]
            for x in range(len(line)):
                near = p * np.float32(a[x]) + q * np.float32(b[x])
                line[x] += near + r * np.float32(c[x]) + s * np.float32(d[x])
    return result
