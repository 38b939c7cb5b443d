"""How a photo lies in a camera's frame, and the ways in which it may."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cgap.matching.warp import Bend, Warp, rotated
from cgap.residuals.grid import Frame
from cgap.residuals.resampling import Axis

TURNS = 4
SMALLEST_SCALE, LARGEST_SCALE = 0.15, 4.0
# Large frames of one shape and nearly one size are two camera models, not a photo and its crop.
ALIKE_SHAPE, ALIKE_SIZE = 0.01, 0.8

Pair = tuple[float, float]  # across and down


class Transform(NamedTuple):
    """The photo is the frame distorted, moved, tilted, scaled, mirrored and turned, in that order.

    Both lie on their long sides, and all of it happens around their centres. Angles and turns are
    anticlockwise. Distortions are small, so they compose to first order.
    """

    rotation: int = 0  # in quarter turns
    scale: Pair = (1.0, 1.0)
    shift: Pair = (0.0, 0.0)  # from the frame's centre to the photo's, in the frame's pixels
    mirrored: bool = False  # left for right
    angle: float = 0.0  # in degrees
    distortion: float = 0.0  # by how much more the frame's corners are magnified than its centre

    def inverse(self) -> "Transform":
        across, down = swapped(self.scale, self.rotation)
        x, y = self._stretched(self.shift)
        sense = 1 if self.mirrored else -1
        return Transform(
            sense * self.rotation % TURNS,
            (1 / across, 1 / down),
            (-x, -y),
            self.mirrored,
            sense * self.angle,
            -self.distortion,
        )

    def then(self, outer: "Transform") -> "Transform":
        """For the frame in which this one's frame lies as `outer` says."""
        scale = np.multiply(swapped(self.scale, outer.rotation), outer.scale)
        shift = np.add(outer.inverse()._stretched(self.shift), outer.shift)
        return Transform(
            (self.rotation + (-outer.rotation if self.mirrored else outer.rotation)) % TURNS,
            tuple(scale.tolist()),
            tuple(shift.tolist()),
            self.mirrored != outer.mirrored,
            outer.angle + (-self.angle if outer.mirrored else self.angle),
            self.distortion + outer.distortion,
        )

    def magnified(self, factor: float) -> "Transform":
        return self._replace(scale=(self.scale[0] * factor, self.scale[1] * factor))

    def warp(self, photo: Frame, frame: Frame) -> Warp:
        """From the photo's grid to the frame's."""
        return _warp(self, photo, frame)

    def _stretched(self, offset: Pair) -> Pair:
        """An offset in the frame, as it lies in the photo."""
        x, y = rotated(offset, self.angle)
        x, y = x * (-self.scale[0] if self.mirrored else self.scale[0]), y * self.scale[1]
        for _ in range(self.rotation % TURNS):
            x, y = y, -x
        return x, y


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
    """Those that need no search: one the middle of the other or, if asked, that resized."""
    found = {transform.rotation: [transform] for transform in aligned(photo, frame)}
    for turn in set(range(TURNS)) - found.keys() if resized else ():
        across, down = np.divide(swapped(photo, turn), frame).tolist()
        scale, same_shape = max(across, down), abs(across - down) * frame.height <= 1
        # A crop is shrunk for sharing, not enlarged; and a whole frame is not cut across itself.
        is_cut = scale < 1 - ALIKE_SHAPE and not aligned(photo, frame)
        if (same_shape or is_cut) and SMALLEST_SCALE <= scale <= LARGEST_SCALE:
            found[turn] = [Transform(turn, (across, down) if same_shape else (scale, scale))]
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
    offsets = (-ratios * rotated(transform.shift, transform.angle)).round(6).tolist()
    across, down = map(Axis.centred, frame.shape[::-1], lengths, steps, offsets)
    bend = Bend(frame, transform.angle, transform.distortion)
    is_bent = bend.angle or bend.distortion
    return Warp(transform.rotation, down, across, transform.mirrored, bend if is_bent else None)
