"""What a photo shows, coarsely: enough to notice shared content and missing noise."""

from typing import NamedTuple

import cv2
import numpy as np

from cgap.errors import NotAssessable
from cgap.residuals.grid import BLOCK, block_means

SKETCH_STEP = 4
# A block is sharp if its finest detail has this many times the power of a plain block's.
SHARP_FACTOR, LAPLACIAN_GAIN = 4.0, 20
SAMPLED_BLOCKS = 24
DARKEST, BRIGHTEST = 4, 253
NEAR_BLACK, LEAST_LIT_SHARE = 12, 0.08
MOST_FLAT_IN_BLOCK = 0.6
# Rounding a smooth gradient to whole grey levels gives this much.
LEAST_VARIANCE = 0.1
BUSY_VARIANCE = 30
PLAIN_GROUND_SHARE = 0.35
LEAST_NOISY_SHARE = 0.2


class Content(NamedTuple):
    sketch: np.ndarray  # int8, for every 4 x 4 values: the sign of visible detail, else 0
    layout: np.ndarray  # bool, for each block: whether it is brighter than its neighbours
    focus: np.ndarray  # bool, for each block: whether it shows anything sharp


def describe_content(plane: np.ndarray, noise: np.ndarray) -> Content:
    """`noise` is each block's noise power."""
    small = block_means(plane, SKETCH_STEP)
    # Detail counts as visible where it stands clear of the noise, so a fingerprint never does.
    margin = cv2.resize(
        0.5 + 0.8 * np.sqrt(noise), small.shape[::-1], None, 0, 0, cv2.INTER_NEAREST
    )
    detail = _detail(small)
    sketch = (detail > margin).view(np.int8) - (detail < -margin).view(np.int8)
    fine = block_means(np.square(cv2.Laplacian(plane, -1))) / LAPLACIAN_GAIN
    focus = fine > SHARP_FACTOR * np.quantile(fine, 0.2) + 1
    return Content(sketch, _detail(block_means(small, BLOCK // SKETCH_STEP)) > 0, focus)


def check_noise(luma: np.ndarray) -> None:
    """Raises `NotAssessable` for a picture without usable sensor noise."""
    blocks = _sampled_blocks(luma)
    inner = np.s_[:, 1:-1, 1:-1]
    strip, square = blocks.reshape(-1, BLOCK), np.ones((3, 3), np.uint8)
    spread = cv2.morphologyEx(strip, cv2.MORPH_GRADIENT, square).reshape(blocks.shape)
    flat = (spread[inner] == 0).mean(axis=(1, 2))
    variance = np.square(_detail(strip.astype(np.float32)).reshape(blocks.shape)[inner]).mean(
        (1, 2)
    )
    level = blocks.mean(axis=(1, 2))
    if (level > NEAR_BLACK).mean() < LEAST_LIT_SHARE:
        raise NotAssessable("too dark to hold usable sensor noise")
    exposed = (level > DARKEST) & (level < BRIGHTEST)
    noisy = exposed & (flat < MOST_FLAT_IN_BLOCK) & (variance > LEAST_VARIANCE)
    # Text on a plain ground fills blocks with detail, but that detail is no noise.
    sample = blocks[:, ::4, ::4].ravel()
    ground = np.convolve(np.bincount(sample), np.ones(9)).max() / len(sample)
    drawn = ((flat > 0.1) | (ground > PLAIN_GROUND_SHARE)) & (variance > BUSY_VARIANCE)
    if (noisy & ~drawn).mean() < LEAST_NOISY_SHARE:
        raise NotAssessable(
            "no usable sensor noise: a graphic, screenshot or document, or overexposed or "
            "compressed too hard"
        )


def _sampled_blocks(luma: np.ndarray) -> np.ndarray:
    """(blocks, 16, 16) of the photo's own pixels, spread evenly over it."""
    windows = np.lib.stride_tricks.sliding_window_view(luma, (BLOCK, BLOCK))
    down, across = (max(length // SAMPLED_BLOCKS, BLOCK) for length in luma.shape)
    return np.ascontiguousarray(windows[::down, ::across]).reshape(-1, BLOCK, BLOCK)


def _detail(plane: np.ndarray) -> np.ndarray:
    return plane - cv2.blur(plane, (3, 3))
