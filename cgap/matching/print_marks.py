"""Notice print that is too faint to see, by how unevenly it correlates.

A sensor's pattern is everywhere alike. A watermark's letters lie in lines, with nothing between.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cgap.matching.sums import block_products
from cgap.residuals.grid import BLOCK
from cgap.residuals.spectrum import plane_of, spectrum_of

CELL = 4
# In cells. Adjacent ones share noise, so they are not compared.
NEAREST, FARTHEST, SURROUNDINGS = 2, 25, 41
_ANGLES, _STEPS = np.radians(np.arange(0, 180, 15))[:, None], np.arange(NEAREST, FARTHEST + 1)
RAYS = tuple(np.rint(wave(_ANGLES) * _STEPS).astype(int) for wave in (np.sin, np.cos))


class Clumping(NamedTuple):
    """Of the correlation, along the direction that has most."""

    size: float = 0.0  # its variance, relative to its squared mean
    score: float = 0.0  # in standard deviations


def clumping(first: np.ndarray, second: np.ndarray, due: np.ndarray) -> Clumping:
    """`due` is each block's part of their product for one sensor, or 0 if it is left out."""
    cells = BLOCK // CELL
    even = cv2.resize(due / cells**2, None, None, cells, cells, cv2.INTER_NEAREST)
    misfit = block_products(first, second, CELL) * (even > 0) - even
    # A sensor's strength does drift across the frame.
    misfit -= cv2.blur(misfit, (SURROUNDINGS, SURROUNDINGS))
    power, spectrum = np.square(misfit), spectrum_of(misfit)
    lags = plane_of(cv2.mulSpectrums(spectrum, spectrum, 0, spectrum, True))
    along = float(lags[RAYS[0] % len(lags), RAYS[1] % lags.shape[1]].mean(axis=1).max())
    along += float(power.sum()) / SURROUNDINGS**2  # what the drift's removal took off each lag
    variance = float(np.vdot(power, cv2.blur(power, (FARTHEST, FARTHEST)))) / len(_STEPS)
    return Clumping(along / float(np.vdot(even, even) + 1e-20), along / (variance**0.5 + 1e-20))
