"""How strongly two photos of one sensor should correlate.

Strength is correlation per unit of the product of two cells' energies. Energies already allow for
brightness, texture and window size, so strength is a property of the camera.
"""

import numpy as np

from cgap.grouping.fingerprint import Fingerprint
from cgap.residuals.cells import CELL_PIXELS

# Real cameras measure 0.03 to 0.5. The prior leans high, which errs against a match.
TYPICAL_STRENGTH = 0.3
STRENGTH_SPREAD = 0.15
WEAKEST_STRENGTH = 0.02
# A residual is not quite white, which widens the null distribution by about this variance.
NULL_VARIANCE = 1.4


def expected_strength(*fingerprints: Fingerprint) -> tuple[float, float]:
    """The strength that their members show among themselves, and its certainty from 0 to 1."""
    strengths, certainties = np.array([_own_strength(f) for f in fingerprints]).T
    certainty = float(certainties.max())
    if certainty == 0:
        return TYPICAL_STRENGTH, 0.0
    measured = np.exp(np.average(np.log(strengths), weights=certainties))
    return float(certainty * measured + (1 - certainty) * TYPICAL_STRENGTH), certainty


def _own_strength(fingerprint: Fingerprint) -> tuple[float, float]:
    if len(fingerprint.counted) < 2:
        return TYPICAL_STRENGTH, 0.0
    sums = fingerprint.sums
    # Both leave out each member's product with itself.
    products = float((fingerprint.energy - sums.signal).sum(dtype=np.float64))
    expected = max(float(np.square(sums.signal).sum()) - sums.signal_squares, 1e-12)
    precision = CELL_PIXELS * expected / 2 / NULL_VARIANCE
    return max(products / expected, WEAKEST_STRENGTH), precision / (precision + STRENGTH_SPREAD**-2)
