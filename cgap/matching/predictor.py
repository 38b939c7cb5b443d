"""The correlation predictor (Chen et al., 2008): what two photos of one sensor should share.

In a block, that is the camera's strength times each photo's signal. The signal follows from the
photo's brightness and texture, and the strength from what a camera's own photos share.
"""

from typing import NamedTuple

import numpy as np

from cgap.matching import fitted
from cgap.residuals.grid import HIGH_BAND_STEP
from cgap.residuals.residual import Residual

# Of a block. It only keeps strengths in the same units at any power.
USUAL_ENERGY = 0.05
SHRUNK = 0.9
# JPEG steps of about libjpeg's quality 92 and 95.
HARMLESS_STEP, HARMLESS_STEP_IF_SHRUNK = 3.5, 2.0
# A second body's score must stay clear of a true one even if nothing was lost after all.
LEAST_RETENTION = 0.45
# A codec leaves no steps to measure.
CLIP_RETENTION = 0.7


class Strength(NamedTuple):
    value: float = 0.0
    deviation: float = np.inf

    @classmethod
    def measured(cls, products: float, predicted: float, variance: float) -> "Strength":
        if predicted <= 0:
            return cls()
        return cls(products / predicted, float(np.sqrt(variance)) / predicted)

    @property
    def score(self) -> float:
        """How clearly the photos behind it share anything, in standard deviations."""
        return self.value / self.deviation

    @property
    def upper(self) -> float:
        """It leans high, which errs against a match. With no measure, it is a strong camera's."""
        return min(max(self.value, 0) + self.deviation, max(self.value, fitted.STRONG_CAMERA))


def predicted_signal(residual: Residual) -> np.ndarray:
    """For each block."""
    return signal_from(
        residual.energy(), residual.detail(), fitted.ENERGY_POWER, fitted.DETAIL_LOSS
    )


def retention(residual: Residual, scale: float) -> float:
    """What compression leaves of the signal. A shrunk copy has least noise to carry it through."""
    if residual.is_clip:
        return CLIP_RETENTION
    if scale > SHRUNK and max(residual.frame.step) >= HIGH_BAND_STEP:
        return 1.0
    harmless = HARMLESS_STEP if scale > SHRUNK else HARMLESS_STEP_IF_SHRUNK
    return min(max((harmless / residual.jpeg_step) ** 0.5, LEAST_RETENTION), 1.0)


def signal_from(energy: np.ndarray, detail: np.ndarray, power: float, loss: float) -> np.ndarray:
    return USUAL_ENERGY * (energy / USUAL_ENERGY) ** power * np.exp(-loss * detail)


def pair_strength(*strengths: Strength) -> float:
    """For two fingerprints, of which either or both may have a measure."""
    weights = [
        min(max(strength.score, 1), 5) for strength in strengths if strength.deviation < np.inf
    ]
    uppers = [strength.upper for strength in strengths if strength.deviation < np.inf]
    return (
        float(np.exp(np.average(np.log(uppers), weights=weights))) if uppers else Strength().upper
    )
