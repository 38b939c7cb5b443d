"""Simulated scenes: smooth light, objects with edges, and patches of texture."""

import numpy as np
import scipy.fft
from PIL import Image, ImageDraw


def smooth_field(rng: np.random.Generator, size: tuple[int, int], knots: int) -> np.ndarray:
    """Unit Gaussian values at `knots` x `knots` points, interpolated to (width, height)."""
    coarse = Image.fromarray(rng.standard_normal((knots, knots), np.float32))
    return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))


def natural_scene(seed: int, size: tuple[int, int]) -> np.ndarray:
    """Linear radiance, (height, width, 3) float32, where 1 saturates the sensor."""
    rng = np.random.default_rng([seed, 1])
    width, height = size
    objects = Image.new("RGB", size, _colour(rng))
    draw = ImageDraw.Draw(objects)
    for _ in range(rng.integers(4, 24)):
        corners = (rng.random(2) + 0.25 * rng.standard_normal((rng.integers(3, 6), 2))) * size
        draw.polygon(corners.ravel().tolist(), _colour(rng))
    frequency = np.hypot(scipy.fft.fftfreq(height)[:, None], scipy.fft.rfftfreq(width))
    spectrum = scipy.fft.rfft2(rng.standard_normal((height, width), np.float32))
    texture = scipy.fft.irfft2(spectrum / (frequency + 0.01).astype(np.float32), (height, width))
    roughness = np.exp(1.2 * smooth_field(rng, size, 5)) * float(np.exp(rng.uniform(-4, -2)))
    shade = 0.3 * smooth_field(rng, size, 4) + np.minimum(roughness, 0.5) * texture / texture.std()
    light = np.exp(shade) * np.float32(rng.uniform(0.25, 0.8) / 255)
    return np.asarray(objects, np.float32) * light[..., None]


def flat_scene(seed: int, size: tuple[int, int]) -> np.ndarray:
    """An evenly lit wall or sky."""
    rng = np.random.default_rng([seed, 2])
    light = np.exp(0.05 * smooth_field(rng, size, 3)) * np.float32(rng.uniform(0.25, 0.5))
    return light[..., None] * rng.uniform(0.85, 1, 3).astype(np.float32)


def _colour(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(int(level) for level in rng.uniform(40, 220) * rng.uniform(0.6, 1.15, 3))
