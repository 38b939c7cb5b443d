"""How a photo lies in a camera's frame, and the ways in which it may."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cgap.residuals.grid import Frame, turned
from cgap.residuals.resampling import Axis, nearest, resample

TURNS = 4
SMALLEST_SCALE, LARGEST_SCALE = 0.15, 4.0
# Large frames of one shape and nearly one size are two camera models, not a photo and its crop.
ALIKE_SHAPE, ALIKE_SIZE = 0.01, 0.8

Pair = tuple[float, float]  # across and down


class Transform(NamedTuple):
    """The photo is the frame moved by `shift`, scaled, then turned anticlockwise.

    Both lie on their long sides, and all of it happens around their centres.
    """

    rotation: int = 0  # in quarter turns
    scale: Pair = (1.0, 1.0)
    shift: Pair = (0.0, 0.0)  # from the frame's centre to the photo's, in the frame's pixels

    def inverse(self) -> "Transform":
        across, down = swapped(self.scale, self.rotation)
        x, y = _turned(self.shift, self.rotation)
        return Transform(-self.rotation % TURNS, (1 / across, 1 / down), (-x * across, -y * down))

    def then(self, outer: "Transform") -> "Transform":
        """For the frame in which this one's frame lies as `outer` says."""
        scale = np.multiply(swapped(self.scale, outer.rotation), outer.scale)
        shift = np.divide(_turned(self.shift, -outer.rotation), outer.scale) + outer.shift
        rotation = (self.rotation + outer.rotation) % TURNS
        return Transform(rotation, tuple(scale.tolist()), tuple(shift.tolist()))

    def magnified(self, factor: float) -> "Transform":
        return self._replace(scale=(self.scale[0] * factor, self.scale[1] * factor))

    def warp(self, photo: Frame, frame: Frame) -> "Warp":
        """From the photo's grid to the frame's."""
        return _warp(self, photo, frame)


class Warp(NamedTuple):
    rotation: int
    down: Axis
    across: Axis

    @property
    def is_a_cut(self) -> bool:
        return self.down.is_a_cut and self.across.is_a_cut

    @property
    def bandwidth(self) -> float:
        """The share of the target's frequencies that the source has."""
        return min(self.down.step, 1) * min(self.across.step, 1)

    def values(self, plane: np.ndarray) -> np.ndarray:
        return resample(turned(plane, -self.rotation), self.down, self.across)

    def map(self, grid: np.ndarray, side: int) -> np.ndarray:
        """For a map with one value for every `side` x `side` of the plane's."""
        axes = self.down.in_blocks(side), self.across.in_blocks(side)
        return nearest(turned(grid, -self.rotation), *axes)


def swapped(pair: tuple, rotation: int) -> tuple:
    return pair[::-1] if rotation % 2 else pair


@lru_cache(4096)
def aligned(photo: Frame, frame: Frame) -> tuple[Transform, ...]:
    """The turns at which the two have one grid, value for value."""
    return tuple(
        Transform(turn, tuple(np.divide(swapped(photo.step, turn), frame.step).tolist()))
        for turn in range(TURNS)
        if swapped(photo.shape, turn) == frame.shape
    )


@lru_cache(4096)
def centred(photo: Frame, frame: Frame, resized: bool) -> tuple[Transform, ...]:
    """Those that need no search: one the middle of the other or, if asked, the other resized."""
    found = {transform.rotation: [transform] for transform in aligned(photo, frame)}
    for turn in set(range(TURNS)) - found.keys():
        across, down = np.divide(swapped(photo, turn), frame).tolist()
        same_shape = abs(across - down) * frame.height <= 1
        if resized and same_shape and SMALLEST_SCALE <= across <= LARGEST_SCALE:
            found[turn] = [Transform(turn, (across, down))]
    for turn in range(TURNS):
        ratios = sorted(np.divide(swapped(photo, turn), frame).tolist())
        nested = ratios[1] <= 1 or ratios[0] >= 1
        options = found.setdefault(turn, [])
        if nested and not is_alike(photo, frame) and Transform(turn) not in options:
            options.append(Transform(turn))
    return tuple(transform for turn in sorted(found) for transform in found[turn])


def is_alike(photo: Frame, frame: Frame) -> bool:
    across, down = photo.width / frame.width, photo.height / frame.height
    same_shape = abs(across - down) < ALIKE_SHAPE
    return frame.is_shrunk and same_shape and ALIKE_SIZE < across < 1 / ALIKE_SIZE


@lru_cache(16384)
def _warp(transform: Transform, photo: Frame, frame: Frame) -> Warp:
    lengths = swapped(photo.shape[::-1], transform.rotation)
    ratios = np.divide(transform.scale, swapped(photo.step, transform.rotation))
    # Rounded, so that equal warps are equal keys.
    steps = (ratios * frame.step).round(9).tolist()
    offsets = (-ratios * transform.shift).round(6).tolist()
    across, down = map(Axis.centred, frame.shape[::-1], lengths, steps, offsets)
    return Warp(transform.rotation, down, across)


def _turned(point: Pair, turns: int) -> Pair:
    x, y = point
    for _ in range(turns % TURNS):
        x, y = y, -x
    return x, y
