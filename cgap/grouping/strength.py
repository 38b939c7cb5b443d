"""How strongly two photos of one sensor should correlate.

Strength is correlation per unit of the product of two cells' energies. Energies already allow for
brightness, texture and window size, so strength is a property of the camera.
"""

import numpy as np

from cgap.grouping.fingerprint import Fingerprint
from cgap.residuals.cells import CELL_PIXELS
from cgap.residuals.periodic import NULL_VARIANCE

# Real cameras measure 0.03 to 0.5. The prior leans high, which errs against a match.
TYPICAL_STRENGTH = 0.3
STRENGTH_SPREAD = 0.15
WEAKEST_STRENGTH = 0.02
# Photos with a higher response than this are bright and smooth enough to exceed the prior.
TYPICAL_RESPONSE = 25

Strength = tuple[float, float]  # and the certainty that it is measured, not assumed, from 0 to 1


def expected_strength(*fingerprints: Fingerprint) -> Strength:
    """The strength that their members show among themselves."""
    estimates = [_own_strength(fingerprint) for fingerprint in fingerprints]
    strength, certainty = blend(*estimates)
    if certainty:
        # A photo that is brighter and smoother than those that gave the measure may do better
        # than its energy says, and a second body's photo with it. None is expected to do worse.
        responses = np.log([fingerprint.response for fingerprint in fingerprints])
        measured_at = np.average(responses, weights=[weight for _, weight in estimates])
        strength *= float(np.exp(certainty * max((responses - measured_at).sum(), 0)))
    return strength, certainty


def above_typical(first_response: float, second_response: float) -> float:
    """How many times the typical strength a strong camera may show in such photos."""
    return max(first_response * second_response / TYPICAL_RESPONSE**2, 1)


def blend(*estimates: Strength) -> Strength:
    """Several as one, falling back on the typical strength."""
    strengths, certainties = np.array(estimates).T
    certainty = float(certainties.max())
    if certainty == 0:
        return TYPICAL_STRENGTH, 0.0
    measured = np.exp(np.average(np.log(strengths), weights=certainties))
    return float(certainty * measured + (1 - certainty) * TYPICAL_STRENGTH), certainty


def measured_strength(energy: np.ndarray, signal: np.ndarray, signal_squares: float) -> Strength:
    """From the cell energies of a sum of residuals, and the sum and squares of each one's."""
    # Both leave out each member's product with itself.
    products = float((energy - signal).sum(dtype=np.float64))
    expected = max(float(np.square(signal).sum()) - signal_squares, 1e-12)
    precision = CELL_PIXELS * expected / 2 / NULL_VARIANCE
    return max(products / expected, WEAKEST_STRENGTH), precision / (precision + STRENGTH_SPREAD**-2)


def _own_strength(fingerprint: Fingerprint) -> Strength:
    if len(fingerprint.counted) < 2:
        return TYPICAL_STRENGTH, 0.0
    sums = fingerprint.sums
    return measured_strength(fingerprint.energy, sums.signal, sums.signal_squares)
