"""Non-unique artefacts: noise that a phone's software adds, the same in every phone of a model.

Amplitudes are standard deviations in grey levels.
"""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np


class Artefact(Protocol):
    def added_to(self, plane: np.ndarray, model: int, exposure: int) -> np.ndarray:
        """`model` and `exposure` are seeds."""


@dataclass(frozen=True)
class EchoingGrain:
    """One field of noise, added again at each of these shifts (down, across)."""

    amplitude: float
    shifts: tuple[tuple[int, int], ...] = ((37, 53), (141, 96), (203, 229))

    def added_to(self, plane: np.ndarray, model: int, exposure: int) -> np.ndarray:
        field = _noise(plane.shape, model)
        grain = field + sum(np.roll(field, shift, (0, 1)) for shift in self.shifts)
        return plane + grain * np.float32(self.amplitude / grain.std())


@dataclass(frozen=True)
class TiledGrain:
    """One tile, laid in rows that each start further on, so that it has no period."""

    amplitude: float
    tile: tuple[int, int] = (65, 256)
    skew: int = 60

    def added_to(self, plane: np.ndarray, model: int, exposure: int) -> np.ndarray:
        (rows, columns), (y, x) = self.tile, np.ogrid[: plane.shape[0], : plane.shape[1]]
        grain = _noise(self.tile, model)[y % rows, (x + y // rows * self.skew) % columns]
        return plane + np.float32(self.amplitude) * grain


@dataclass(frozen=True)
class FinePattern:
    """It grows toward the highest frequencies, and has no echoes."""

    amplitude: float

    def added_to(self, plane: np.ndarray, model: int, exposure: int) -> np.ndarray:
        pattern = cv2.Laplacian(_noise(plane.shape, model), -1)
        return plane + pattern * np.float32(self.amplitude / pattern.std())


@dataclass(frozen=True)
class Streaks:
    """Noise that is smooth across and rough down, and has no echoes."""

    amplitude: float

    def added_to(self, plane: np.ndarray, model: int, exposure: int) -> np.ndarray:
        pattern = cv2.blur(_noise(plane.shape, model), (3, 1))
        return plane + pattern * np.float32(self.amplitude / pattern.std())


@dataclass(frozen=True)
class PortraitMode:
    """All but an oval subject is blurred, and gets fixed noise in place of its own."""

    amplitude: float
    blur: float = 6.0

    def added_to(self, plane: np.ndarray, model: int, exposure: int) -> np.ndarray:
        random = np.random.default_rng([model, 10, exposure])
        centre, radii = random.uniform(0.4, 0.6, 2), random.uniform(0.25, 0.4, 2)
        y, x = np.ogrid[0 : 1 : plane.shape[0] * 1j, 0 : 1 : plane.shape[1] * 1j]
        y, x = (y - centre[0]) / radii[0], (x - centre[1]) / radii[1]
        noise = self.amplitude * _noise(plane.shape, model) + random.standard_normal(plane.shape)
        background = cv2.GaussianBlur(plane, (0, 0), self.blur) + noise
        return np.where(y**2 + x**2 < 1, plane, background).astype(np.float32)


def _noise(shape: tuple[int, ...], model: int) -> np.ndarray:
    return np.random.default_rng([model, 9]).standard_normal(shape, np.float32)
