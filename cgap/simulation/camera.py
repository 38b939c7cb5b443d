"""A simulated camera: sensor pattern, colour filter, noise, demosaicing, tone curve and JPEG.

Strengths are set so that two photos of one body correlate at about 0.025, and photos of two
bodies of one model at about 0.0034, as measured on a real pair of phones.
"""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from PIL import Image

from cgap.simulation.artefacts import Artefact
from cgap.simulation.scenes import flat_scene, natural_scene

# The share of a body's pattern variance that all bodies of its model have in common.
MODEL_SHARE = 0.14
BAYER = np.array([[0, 1], [1, 2]])


@dataclass(frozen=True)
class CameraModel:
    seed: int
    size: tuple[int, int] = (512, 512)  # width and height, both even
    prnu: float = 0.0135  # standard deviation of the pixels' gain
    full_well: float = 6000.0  # electrons at saturation, which sets the shot noise
    sharpening: float = 0.5
    quality: int = 92
    subsampling: int = 2
    bayer_turn: int = 0
    denoising: float = 0.0  # a blur's deviation in pixels, which leaves only a low-pass PRNU
    artefact: Artefact | None = None

    @classmethod
    def random(cls, seed: int, size: tuple[int, int] = (512, 512)) -> Self:
        rng = np.random.default_rng([seed, 3])
        return cls(
            seed,
            size,
            prnu=rng.uniform(0.0125, 0.0145),
            full_well=rng.uniform(5000, 7000),
            sharpening=rng.uniform(0.1, 1.0),
            quality=int(rng.integers(89, 98)),
            subsampling=int(rng.integers(3)),
            bayer_turn=int(rng.integers(4)),
        )

    def body(self, number: int) -> "Camera":
        return Camera(self, number)


@dataclass(frozen=True)
class Camera:
    model: CameraModel
    number: int

    @cached_property
    def gain(self) -> np.ndarray:
        shape = self.model.size[::-1]
        shared, own = (
            np.random.default_rng([self.model.seed, *key]).standard_normal(shape, np.float32)
            for key in ([4], [5, self.number])
        )
        return 1 + self.model.prnu * (MODEL_SHARE**0.5 * shared + (1 - MODEL_SHARE) ** 0.5 * own)

    def capture(self, scene: np.ndarray, seed: int) -> Image.Image:
        """Develop one exposure of `scene`; `seed` draws its noise."""
        model, (height, width) = self.model, scene.shape[:2]
        rng = np.random.default_rng([model.seed, 6, self.number, seed])
        colours = np.tile(np.rot90(BAYER, model.bayer_turn), (height // 2, width // 2))
        raw = np.take_along_axis(scene, colours[..., None], axis=2)[..., 0] * self.gain
        raw += np.sqrt((raw + 0.002) / model.full_well) * rng.standard_normal(raw.shape, np.float32)
        planes = []
        for colour in range(3):
            plane = _demosaic(raw * (colours == colour), is_green=colour == 1)
            plane = 255 * plane.clip(0, 1) ** np.float32(1 / 2.2)
            if model.denoising:
                plane = cv2.GaussianBlur(plane, (0, 0), model.denoising)
            plane += model.sharpening * (plane - _blur(plane))
            if model.artefact:
                plane = model.artefact.added_to(plane, model.seed, seed)
            planes.append(plane.round().clip(0, 255).astype(np.uint8))
        return Image.fromarray(np.dstack(planes))

    def save(self, image: Image.Image) -> bytes:
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=self.model.quality, subsampling=self.model.subsampling)
        return buffer.getvalue()


@dataclass(frozen=True)
class Shot:
    """One photo. Shots with the same `scene` seed are taken from one tripod."""

    camera: Camera
    scene: int
    exposure: int = 0
    flat: bool = False
    turn: int = 0

    def image(self) -> Image.Image:
        scene = (flat_scene if self.flat else natural_scene)(self.scene, self.camera.model.size)
        image = self.camera.capture(scene, 1000 * self.scene + self.exposure)
        return image.rotate(90 * self.turn, expand=True)

    def jpeg(self) -> bytes:
        return self.camera.save(self.image())


def _blur(plane: np.ndarray) -> np.ndarray:
    padded = np.pad(plane, 1, "reflect")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16


def _demosaic(samples: np.ndarray, *, is_green: bool) -> np.ndarray:
    """Bilinear, from a plane that is zero where the filter has another colour."""
    if not is_green:
        return 4 * _blur(samples)
    padded = np.pad(samples, 1, "reflect")
    return (
        samples + (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]) / 4
    )
