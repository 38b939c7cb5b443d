"""Weigh a fingerprint score as evidence for `closest`."""

import numpy as np

from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.strength import expected_strength
from cgap.residuals.cells import CELL_PIXELS
from cgap.residuals.periodic import NULL_VARIANCE

# What a true photo reaches, as a share of the expected score, and how often.
SHARES = np.array([0.0, 0.15, 0.4, 0.7, 1.0, 1.5, 2.5])
SHARE_ODDS = np.log([0.04, 0.04, 0.08, 0.2, 0.44, 0.15, 0.05])
TURN_ODDS = np.log([0.85, 0.05, 0.05, 0.05])
# Sign bits on both sides keep about this much of a score.
ROUGH_SHARE = 0.55


def sensitivity(fingerprint: Fingerprint) -> float:
    """A true photo's score against it, per square root of that photo's summed energy."""
    strength, _ = expected_strength(fingerprint)
    null = NULL_VARIANCE * float(fingerprint.energy.mean()) + 1e-20
    return strength * float(fingerprint.signal.mean()) * float(np.sqrt(CELL_PIXELS / null))


def log_likelihood_ratio(scores: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """For scores shaped (fingerprints, 4): a low one, where a high one is due, counts against."""
    means = expected[..., None] * SHARES
    terms = scores[..., None] * means - means**2 / 2 + SHARE_ODDS + TURN_ODDS[:, None]
    return np.logaddexp.reduce(terms.reshape(len(scores), -1), axis=1)
