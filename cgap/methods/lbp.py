"""Uniform local binary pattern (LBP) features: the micro-texture that processing leaves."""

import numpy as np
from numpy.typing import NDArray

from cgap.methods.inputs import check_rgb

LBP_FEATURE_COUNT = 354

# (down, right) of each bit, anticlockwise from the east.
_RING = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]
# The wavelet band is half the size, and must hold one 3x3 window.
_MIN_CROP_SIDE = 6

_CODES = np.arange(256, dtype=np.uint8)
_IS_UNIFORM = np.bitwise_count(_CODES ^ (_CODES << 1 | _CODES >> 7)) <= 2


def lbp_features(crop: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return (354,): six uniform LBP histograms of a (H, W, 3) uint8 RGB crop.

    Red comes before green; each gives its pixels, its prediction error and its diagonal detail.
    """
    check_rgb(crop, min_side=_MIN_CROP_SIDE)
    red_and_green = [crop[..., colour].astype(np.int16) for colour in (0, 1)]
    histograms = [
        uniform_histogram(domain)
        for plane in red_and_green
        for domain in (plane, prediction_error(plane), diagonal_detail(plane))
    ]
    return np.concatenate(histograms).astype(np.float32)


def uniform_histogram(plane: NDArray[np.int16]) -> NDArray[np.float64]:
    """Return (59,) shares of the inner pixels of a (H, W) plane, by their 3x3 pattern.

    A bit is set where a neighbour is at least the centre. The 58 patterns with at most two
    changes around the ring come first, by rising code; the last bin holds all the others.
    """
    height, width = plane.shape
    centre = plane[1:-1, 1:-1]
    codes = np.zeros(centre.shape, np.uint8)
    for bit, (down, right) in enumerate(_RING):
        neighbour = plane[1 + down : height - 1 + down, 1 + right : width - 1 + right]
        codes |= (neighbour >= centre) * np.uint8(1 << bit)
    counts = np.bincount(codes.ravel(), minlength=len(_CODES))
    return np.append(counts[_IS_UNIFORM], counts[~_IS_UNIFORM].sum()) / codes.size


def prediction_error(plane: NDArray[np.int16]) -> NDArray[np.int16]:
    """Return (H - 1, W - 1): each pixel less its median edge prediction from above and left."""
    above, left, corner = plane[:-1, 1:], plane[1:, :-1], plane[:-1, :-1]
    planar = above + left - corner
    return plane[1:, 1:] - np.clip(planar, np.minimum(above, left), np.maximum(above, left))


def diagonal_detail(plane: NDArray[np.int16]) -> NDArray[np.int16]:
    """Return (H // 2, W // 2): the finest diagonal Haar band, doubled so that ties stay exact."""
    even = plane[: plane.shape[0] // 2 * 2, : plane.shape[1] // 2 * 2]
    return even[::2, ::2] - even[::2, 1::2] - even[1::2, ::2] + even[1::2, 1::2]
