"""The noise, compression and blur of CGAP-HBSA's robustness experiments.

Each function takes a (H, W, 3) uint8 RGB photo and returns a new one of the same shape.
"""

import io
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from cgap.errors import CgapError
from cgap.methods.inputs import check_rgb


def add_gaussian_noise(
    photo: NDArray[np.uint8], *, variance: float, seed: int
) -> NDArray[np.uint8]:
    """Add white noise of `variance`, in squared grey levels, to each colour of each pixel.

    Give each photo its own `seed`: one noise pattern on many photos acts as a fingerprint.
    """
    check_rgb(photo)
    if not 0 <= variance < math.inf:
        raise CgapError(f"noise variance must be finite and not negative, got {variance}")
    noise = np.random.default_rng(seed).standard_normal(photo.shape, dtype=np.float32)
    return _to_uint8(photo + math.sqrt(variance) * noise)


def compress_jpeg(photo: NDArray[np.uint8], *, quality: int) -> NDArray[np.uint8]:
    """Save as a 4:2:0 JPEG of `quality`, 1 to 100, and decode again. Even 100 loses detail."""
    check_rgb(photo)
    if not 1 <= quality <= 100:
        raise CgapError(f"JPEG quality must be from 1 to 100, got {quality}")
    encoded = io.BytesIO()
    Image.fromarray(photo).save(encoded, "JPEG", quality=int(quality), subsampling="4:2:0")
    with Image.open(encoded) as decoded:
        return np.array(decoded)


def gaussian_blur(photo: NDArray[np.uint8], *, radius: int) -> NDArray[np.uint8]:
    """Blur with a Gaussian kernel of 2 `radius` + 1 px a side, whose sigma is `radius` / 3."""
    check_rgb(photo)
    if radius < 0:
        raise CgapError(f"blur radius must not be negative, got {radius}")
    return _to_uint8(
        ndimage.gaussian_filter(photo.astype(np.float32), radius / 3, radius=radius, axes=(0, 1))
    )


def _to_uint8(levels: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.rint(levels).clip(0, 255).astype(np.uint8)
