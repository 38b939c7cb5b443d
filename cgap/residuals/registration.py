"""Find where a stabiliser has put the sensor in a frame, relative to another frame.

Two frames' residuals agree where their PRNU lines up, and far more where their scenes do: the scene
leaks into a residual, and a codec carries noise along with it. So they are correlated tile by
tile, and each tile ignores the shift by which its scene has moved. After Taspinar et al. (2016).
"""

from typing import NamedTuple

import cv2
import numpy as np
import scipy.fft

# In grid values. A tile is sought within this reach, which together fill one transform.
TILE, REACH = 160, 48
SIDE = TILE + 2 * REACH
SCENE_RADIUS = 3
FLOW_SHRINK = 2
MOST_ANGLE = np.radians(1.5)
# In standard deviations: among all shifts and angles, and at one given place.
CLEAR_PEAK, CLEAR_IN_PLACE = 6.5, 4.0
# A repeating scene also lines up at the opposite shift.
MOST_OPPOSITE = 0.5
# The tiles' mean part in a peak, over their root mean square. An object lines up in only a few.
LEAST_SPREAD = 0.5


class Pose(NamedTuple):
    """What the anchor has at `p` from the centre, the frame has at `p` turned, plus the shift."""

    down: float = 0.0
    across: float = 0.0
    angle: float = 0.0

    def relative_to(self, other: "Pose") -> "Pose":
        """With the other's frame as the anchor. Angles are small."""
        angle = self.angle - other.angle
        down = self.down - other.down + angle * other.across
        return Pose(down, self.across - other.across - angle * other.down, angle)

    def undo(self, plane: np.ndarray) -> np.ndarray:
        """Onto the anchor's grid, and zero where the frame does not reach."""
        if self == Pose():
            return plane
        rows, columns = plane.shape
        matrix = cv2.getRotationMatrix2D(
            ((columns - 1) / 2, (rows - 1) / 2), np.degrees(self.angle), 1
        )
        matrix[:, 2] += np.array([self.across, self.down])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, (columns, rows), flags=flags)


class Anchor:
    """A frame's plane and whitened residual, to which other frames are registered."""

    def __init__(self, plane: np.ndarray, residual: np.ndarray) -> None:
        counts = np.array(plane.shape) // TILE
        margins = (plane.shape - counts * TILE) // 2
        self._corners = np.indices(counts).reshape(2, -1).T * TILE + margins
        centres = self._corners + (TILE - np.array(plane.shape)) / 2
        self._small = _small(plane)
        self._spectra = self._spectra_of(residual)
        # For each frame in the anchor and each tile: how far its scene lies from the first one's.
        self._scenes = [np.zeros_like(centres)]
        self._arms = centres[:, ::-1] * (-1, 1)  # how a small turn moves each tile
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        # At each step, the corners move by under a grid value.
        step = 1 / np.hypot(*plane.shape) * 1.5
        self._angles = step * np.arange(-(steps := int(MOST_ANGLE / step)), steps + 1)
        turned = np.multiply.outer(self._angles, self._arms)
        self._moves = np.rint(turned).astype(int)  # for each angle and tile

    def add(self, plane: np.ndarray, residual: np.ndarray, pose: Pose) -> None:
        """A frame that was located makes the anchor clearer."""
        self._spectra += self._spectra_of(pose.undo(residual))
        self._scenes.append(pose[:2] + pose.angle * self._arms - self._scene_shifts(plane))

    def locate(self, plane: np.ndarray, residual: np.ndarray) -> Pose | None:
        """None if the sensor does not show clearly, as when it moves with the scene."""
        spectra = scipy.fft.rfft2(self._tiles(residual, REACH)) * self._spectra
        maps = scipy.fft.irfft2(spectra)[:, : 2 * REACH + 1, : 2 * REACH + 1].copy()
        scene = self._scene_shifts(plane)
        for offsets in self._scenes:
            for one, (down, across) in zip(maps, scene + offsets + REACH, strict=True):
                cv2.circle(one, (round(across), round(down)), SCENE_RADIUS, 0, cv2.FILLED)
        deviation = float(maps.sum(axis=0).std()) + 1e-20
        if maps[:, REACH, REACH].sum() > CLEAR_IN_PLACE * deviation:
            return Pose()
        surfaces = self._summed(maps) / deviation
        peak = np.array(np.unravel_index(surfaces.argmax(), surfaces.shape))
        best = surfaces[tuple(peak)]
        opposite = np.rint(2 * (np.median(scene, axis=0) + REACH) - peak[1:]).astype(int)
        near = tuple(slice(max(at - 2, 0), max(at + 3, 0)) for at in opposite)
        if best < CLEAR_PEAK or surfaces[peak[0]][near].max(initial=0) > MOST_OPPOSITE * best:
            return None
        places = (peak[1:] + self._moves[peak[0]]).clip(0, 2 * REACH)
        parts = maps[np.arange(len(maps)), *places.T]
        if parts.mean() < LEAST_SPREAD * np.sqrt(np.square(parts).mean()):
            return None
        turn, down, across = _refined(surfaces, peak)
        angle = np.interp(turn, np.arange(len(self._angles)), self._angles)
        return Pose(down - REACH, across - REACH, float(angle))

    def _spectra_of(self, residual: np.ndarray) -> np.ndarray:
        return scipy.fft.rfft2(self._tiles(residual, 0), (SIDE, SIDE)).conj()

    def _tiles(self, residual: np.ndarray, margin: int) -> np.ndarray:
        padded, side = np.pad(residual, margin), TILE + 2 * margin
        return np.stack([padded[y : y + side, x : x + side] for y, x in self._corners])

    def _scene_shifts(self, plane: np.ndarray) -> np.ndarray:
        """For each tile, down and across."""
        flow = self._flow.calc(self._small, _small(plane), None)  # type: ignore[call-overload]
        side = TILE // FLOW_SHRINK
        tiles = [flow[y : y + side : 8, x : x + side : 8] for y, x in self._corners // FLOW_SHRINK]
        return FLOW_SHRINK * np.median(tiles, axis=(1, 2))[:, ::-1]

    def _summed(self, maps: np.ndarray) -> np.ndarray:
        """For each angle, the tiles' maps, each moved as that angle moves its tile."""
        margin, side = int(np.abs(self._moves).max()) + 1, maps.shape[1]
        padded = np.pad(maps, ((0, 0), (margin, margin), (margin, margin)))
        surfaces = np.zeros((len(self._moves), side, side), np.float32)
        for surface, starts in zip(surfaces, (self._moves + margin).tolist(), strict=True):
            for one, (y, x) in zip(padded, starts, strict=True):
                surface += one[y : y + side, x : x + side]
        return surfaces


def _small(plane: np.ndarray) -> np.ndarray:
    factor = 1 / FLOW_SHRINK
    return cv2.convertScaleAbs(cv2.resize(plane, None, None, factor, factor, cv2.INTER_AREA))


def _refined(surfaces: np.ndarray, peak: np.ndarray) -> list[float]:
    """By a parabola along each axis."""
    places = []
    for axis, unit in enumerate(np.eye(len(peak), dtype=int)):
        offset = 0.0
        if 0 < peak[axis] < surfaces.shape[axis] - 1:
            before, at, after = (surfaces[tuple(peak + n * unit)] for n in (-1, 0, 1))
            offset = (after - before) / (2 * (2 * at - before - after) + 1e-9)
        places.append(float(peak[axis] + offset))
    return places
