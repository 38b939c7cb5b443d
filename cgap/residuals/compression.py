"""How coarsely a picture was quantised as a JPEG, measured in its pixels."""

import numpy as np
import scipy.fft

from cgap.compiled import kernel

BLOCK = 8
DCT = scipy.fft.dct(np.eye(BLOCK), norm="ortho", axis=0).astype(np.float32)
# Coefficient sizes are counted in quarters, up to this many.
QUARTERS = 512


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
