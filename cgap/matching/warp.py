"""Lay a plane from one grid on another."""

from typing import NamedTuple

import cv2
import numpy as np

from cgap.residuals.grid import Frame, turned
from cgap.residuals.resampling import Axis, nearest, resample


class Bend(NamedTuple):
    """What cannot be done one axis at a time. It happens around the middle of `frame`."""

    frame: Frame
    angle: float
    distortion: float

    def applied(self, plane: np.ndarray, interpolation: int) -> np.ndarray:
        """The plane covers the frame's grid, at any fineness."""
        rows, columns = plane.shape
        across, down = (
            np.multiply(self.frame.step, self.frame.shape[::-1]) / (columns, rows)
        ).tolist()
        x = (np.arange(columns, dtype=np.float32) - (columns - 1) / 2) * across
        y = (np.arange(rows, dtype=np.float32)[:, None] - (rows - 1) / 2) * down
        gain = 1 + (x * x + y * y) * (self.distortion / self.frame.radius**2)
        x, y = (one * gain for one in rotated((x, y), self.angle))
        places = x / across + (columns - 1) / 2, y / down + (rows - 1) / 2
        return cv2.remap(plane.astype(np.float32, copy=False), *places, interpolation)


class Warp(NamedTuple):
    """The source is turned back, mirrored back, resampled and bent, in that order."""

    rotation: int
    down: Axis
    across: Axis
    mirrored: bool = False
    bend: Bend | None = None

    @property
    def is_a_cut(self) -> bool:
        return self.down.is_a_cut and self.across.is_a_cut and not self.bend

    @property
    def bandwidth(self) -> float:
        """The share of the target's frequencies that the source has."""
        return min(self.down.step, 1) * min(self.across.step, 1)

    @property
    def amplitude(self) -> float:
        """What is left of the source's, once the frequencies that the target lacks are gone."""
        return (max(self.down.step, 1) * max(self.across.step, 1)) ** -0.5

    def upright(self, plane: np.ndarray) -> np.ndarray:
        plane = turned(plane, -self.rotation)
        return cv2.flip(plane, 1) if self.mirrored else plane

    def values(self, plane: np.ndarray) -> np.ndarray:
        plane = resample(self.upright(plane), self.down, self.across)
        return self.bend.applied(plane, cv2.INTER_LANCZOS4) if self.bend else plane

    def map(self, grid: np.ndarray, side: int) -> np.ndarray:
        """For a map with one value for every `side` x `side` of the plane's."""
        grid = nearest(self.upright(grid), self.down.in_blocks(side), self.across.in_blocks(side))
        return self.bend.applied(grid, cv2.INTER_NEAREST) if self.bend else grid


def rotated(point: tuple, degrees: float) -> tuple:
    """(across, down), anticlockwise as it is seen."""
    cosine, sine = float(np.cos(np.radians(degrees))), float(np.sin(np.radians(degrees)))
    x, y = point
    return x * cosine + y * sine, y * cosine - x * sine
