"""Distinct full-size photos: real scenes, each shifted at random, with simulated fingerprints.

Shifting a scene takes its real fingerprint out of line, so no two files are copies.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

CAMERAS, KNOWN, REFERENCES = 20, 10, 5
PATTERN_DEVIATION = 0.7  # grey levels


def write_pool(root: Path, originals: Path, count: int) -> tuple[Path, Path]:
    """Returns the pool and the references. Files that exist are kept."""
    scenes = [
        files
        for folder in sorted(filter(Path.is_dir, originals.iterdir()))
        if (files := _landscapes(folder))
    ]

    def write(task: tuple[int, int, Path]) -> None:
        number, camera, target = task
        if target.exists():
            return
        rng, choices = np.random.default_rng(number), scenes[camera % len(scenes)]
        pixels = _pixels(choices[rng.integers(len(choices))])
        pixels = np.roll(pixels, tuple(rng.integers(pixels.shape[:2])), axis=(0, 1))
        pixels[..., 0] = (pixels[..., 0] + _pattern(camera, pixels.shape[:2])).clip(0, 255)
        target.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels, "YCbCr").save(target, quality=95)

    tasks = [(n, n % CAMERAS, root / f"pool/{n:05}_camera{n % CAMERAS}.jpg") for n in range(count)]
    tasks += [
        (10**6 + n, n % KNOWN, root / f"known/camera{n % KNOWN}/{n}.jpg")
        for n in range(KNOWN * REFERENCES)
    ]
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, tasks))
    return root / "pool", root / "known"


def _landscapes(folder: Path) -> list[Path]:
    files = sorted(folder.glob("*.jpg"))
    return [file for file in files if np.greater(*Image.open(file).size)]


@cache
def _pixels(file: Path) -> np.ndarray:
    return np.asarray(Image.open(file).convert("YCbCr"))


@cache
def _pattern(camera: int, shape: tuple[int, int]) -> np.ndarray:
    noise = np.random.default_rng([camera, 1]).standard_normal(shape, np.float32)
    return np.rint(PATTERN_DEVIATION * noise).astype(np.int16)
