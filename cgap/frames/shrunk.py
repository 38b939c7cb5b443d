"""The residual of a shrunk copy, in which the last JPEG compression is most of the noise.

Its fine frequencies are mostly zero, and what is left of the pattern lies in coarser ones. So the
usual residual is cut down to the coefficients that survived, and joined by a second one that weighs
each block-DCT coefficient by its own surroundings. The two err differently.
"""

import numpy as np
from scipy.ndimage import uniform_filter

from cgap.residuals.compression import (
    BLOCK,
    DCT,
    FINEST_STEP,
    QUARTERS,
    ZERO_QUARTERS,
    coefficient_sizes,
    quantisation_steps,
)
from cgap.residuals.noise import BLACK_OFFSET, SHOULDER

# The uncertainty that a quantisation step adds to a coefficient, as a share of its square.
STEP_VARIANCE = 1 / 12
SURVIVAL_POWER = 0.7
# Measured on real and simulated photos shrunk to between 0.35 and 0.85.
SHRINKING_POWER = 1.4
STEP_WITHOUT_GAIN = 6.5  # about libjpeg's quality 85
_TRANSFORM = np.kron(DCT, DCT)


def fitted_to_blocks(residual: np.ndarray, luma: np.ndarray, corner: tuple[int, int]) -> np.ndarray:
    """`residual` is the usual one of `luma`, whose block grid starts at `corner` (top, left)."""
    top, left = corner
    rows, columns = (np.subtract(luma.shape, corner) // BLOCK).tolist()
    area = np.s_[top : top + rows * BLOCK, left : left + columns * BLOCK]
    coefficients, usual = _to_blocks(luma[area]), _to_blocks(residual[area])
    coefficients[np.abs(coefficients) < ZERO_QUARTERS / 4] = 0
    energy = np.square(usual).sum(axis=2)
    alive = np.einsum("rc,rcf->f", energy, coefficients != 0) / (energy.sum() + 1e-20)
    usual *= _passed_share(alive) ** SURVIVAL_POWER
    steps = quantisation_steps(coefficient_sizes(luma[area].copy()))
    weighed = _weighed(coefficients, np.minimum(steps, QUARTERS / 4))
    both = usual + weighed * (usual.std() / (weighed.std() + np.float32(1e-20)))
    both *= usual.std() / (both.std() + np.float32(1e-20))
    fitted = np.zeros_like(residual)
    fitted[area] = _from_blocks(both)
    return fitted


def gain_from_shrinking(scale: float, step: float) -> float:
    """How far a true copy exceeds what its energy promises, and a second body's copy with it.

    Shrinking averages a photo's other noise away. Coarse compression puts its own in its place.
    """
    fineness = np.log(STEP_WITHOUT_GAIN / step) / np.log(STEP_WITHOUT_GAIN / FINEST_STEP)
    return float(scale ** (-SHRINKING_POWER * max(fineness, 0)))


def _passed_share(alive: np.ndarray) -> np.ndarray:
    """How much of a faint signal a quantiser passes that leaves this share of a Laplacian alive."""
    alive = alive.clip(1e-4, 0.999)
    return (-2 * alive * np.log(alive) / (1 - alive**2)).astype(np.float32)


def _weighed(coefficients: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Each over its variance, as the blocks around it and its block's other frequencies tell it."""
    level = (coefficients[..., :1] / BLOCK).clip(0, 255)
    coefficients[..., 0] = 0
    squares = np.square(coefficients)
    typical = squares.mean(axis=(0, 1)) + 0.02
    neighbours = uniform_filter(np.eye(BLOCK**2).reshape(-1, BLOCK, BLOCK), (1, 3, 3))
    within = neighbours.reshape(BLOCK**2, -1)
    within *= typical / (typical @ within)
    variance = (uniform_filter(squares, (3, 3, 1)) + squares @ within.astype(np.float32)) / 2
    variance += (1 + STEP_VARIANCE * steps**2).astype(np.float32)
    gain = (255 - level) / (255 - level + SHOULDER) * np.sqrt(level + BLACK_OFFSET)
    return coefficients * gain / variance


def _to_blocks(plane: np.ndarray) -> np.ndarray:
    """(rows, columns, 64) coefficients."""
    blocks = plane.reshape(len(plane) // BLOCK, BLOCK, -1, BLOCK).swapaxes(1, 2)
    return blocks.astype(np.float32, order="C").reshape(*blocks.shape[:2], -1) @ _TRANSFORM.T


def _from_blocks(coefficients: np.ndarray) -> np.ndarray:
    rows, columns, _ = coefficients.shape
    blocks = (coefficients @ _TRANSFORM).reshape(rows, columns, BLOCK, BLOCK)
    return blocks.swapaxes(1, 2).reshape(rows * BLOCK, -1)
