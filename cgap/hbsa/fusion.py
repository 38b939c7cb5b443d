"""Weigh the network's answer as evidence for `closest`."""

import numpy as np

# Most held-out photos are matches, and so easier than the photos whose `closest` is in doubt.
# They can show that a network deserves less trust than this, but not that it deserves more.
MOST_WEIGHT = 0.5
WEIGHTS = np.linspace(0, MOST_WEIGHT, 21)


def held_out_loss(log_probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Cross-entropy in which every camera counts alike. The rows need not be normalised."""
    totals = np.logaddexp.reduce(log_probabilities, axis=1)
    losses = totals - log_probabilities[np.arange(len(labels)), labels]
    return float(np.average(losses, weights=1 / np.bincount(labels)[labels]))


def fit_weight(log_probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The factor that best calibrates held-out answers; 0 for a network that only guesses."""
    losses = [held_out_loss(weight * log_probabilities, labels) for weight in WEIGHTS]
    return round(float(WEIGHTS[np.argmin(losses)]), 4)


def as_evidence(log_probabilities: np.ndarray, weight: float) -> np.ndarray:
    """The `extra_evidence` of `judge`. A row of zeros favours no camera."""
    return weight * log_probabilities
