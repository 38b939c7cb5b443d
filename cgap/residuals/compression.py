"""How coarsely a picture was quantised as a JPEG, measured in its pixels.

Coarse steps take part of the fingerprint away, so less is expected of such a photo. A picture that
was never compressed, or was moved off its block grid, counts as having lost nothing.
"""

import numpy as np
import scipy.fft

from cgap.compiled import kernel

BLOCK = 8
DCT = scipy.fft.dct(np.eye(BLOCK), norm="ortho", axis=0).astype(np.float32)
# Coefficient sizes are counted in quarters, up to this many.
QUARTERS = 512
# Rounding pixels to whole grey levels leaves a zero coefficient below this many quarters.
ZERO_QUARTERS = 6
FINEST_STEP = (ZERO_QUARTERS + 0.5) / 4  # the finest that can be told
# Clipped colours and a round trip through RGB push some zeros beyond that.
STRAY_SHARE, FEWEST_STRAYS = 0.01, 5
STEP_QUANTILE = 0.05
_RADII = np.hypot(*np.divmod(np.arange(BLOCK**2), BLOCK))
TELLING_FREQUENCIES = (_RADII >= 2) & (_RADII <= 5)
SAMPLE_SIDE = 512


def jpeg_step(luma: np.ndarray) -> float:
    """The `typical_step` in the middle of a photo as it is stored."""
    top, left = (max(length - SAMPLE_SIDE, 0) // 2 // BLOCK * BLOCK for length in luma.shape)
    middle = luma[top : top + SAMPLE_SIDE, left : left + SAMPLE_SIDE]
    return float(np.float16(typical_step(coefficient_sizes(middle.copy()))))


def typical_step(sizes: np.ndarray) -> float:
    """At the frequencies that hold most of a fingerprint, from `coefficient_sizes`."""
    steps = quantisation_steps(sizes[TELLING_FREQUENCIES])
    known = steps[np.isfinite(steps)]
    return float(np.exp(np.log(known).mean())) if len(known) else FINEST_STEP


def quantisation_steps(sizes: np.ndarray) -> np.ndarray:
    """For each frequency, where its coefficients other than zero begin; infinite if it has none."""
    below = sizes[:, ZERO_QUARTERS:].cumsum(axis=1)
    strays = max(STRAY_SHARE * sizes[0].sum(), FEWEST_STRAYS)
    passed = below > np.maximum(STEP_QUANTILE * below[:, -1:], strays)
    first = passed.argmax(axis=1) + ZERO_QUARTERS
    return np.where(below[:, -1] > 2 * strays, (first + 0.5) / 4, np.inf)


@kernel
def coefficient_sizes(luma: np.ndarray) -> np.ndarray:
    """(64, QUARTERS + 1): how often each block-DCT frequency has each size, or a larger one.

    `luma` starts on the block grid. Every other row of blocks is read.
    """
    height, width = luma.shape
    blocks = width // BLOCK
    counts = np.zeros((BLOCK**2, QUARTERS + 1), np.int32)
    columns = np.empty(width, np.float32)
    spread, coefficients = np.empty((BLOCK, blocks), np.float32), np.empty(blocks, np.float32)
    for top in range(0, height - BLOCK + 1, 2 * BLOCK):
        for v in range(BLOCK):
            columns[:] = 0
            for i in range(BLOCK):
                row, factor = luma[top + i], DCT[v, i]
                for x in range(width):
                    columns[x] += factor * np.float32(row[x])
            for block in range(blocks):
                for j in range(BLOCK):
                    spread[j, block] = columns[BLOCK * block + j]
            for u in range(BLOCK):
                coefficients[:] = 0
                for j in range(BLOCK):
                    line, factor = spread[j], DCT[u, j]
                    for block in range(blocks):
                        coefficients[block] += factor * line[block]
                out = counts[BLOCK * v + u]
                for block in range(blocks):
                    out[min(np.uint32(abs(coefficients[block]) * 4), QUARTERS)] += 1
    return counts
