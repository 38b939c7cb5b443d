import numpy as np
import pytest
from scipy.special import log_softmax

from cgap.hbsa.fusion import MOST_WEIGHT, fit_weight, held_out_loss

LABELS = np.arange(4000) % 4


def calibrated():
    """Log-probabilities of unit Gaussians around each class's corner."""
    points = np.eye(4)[LABELS] + np.random.default_rng(0).normal(size=(len(LABELS), 4))
    return log_softmax(points, axis=1)


def test_the_weight_undoes_overconfidence():
    assert fit_weight(5 * calibrated(), LABELS) == pytest.approx(0.2, abs=0.03)


def test_a_guessing_network_has_no_say():
    assert fit_weight(5 * calibrated(), np.random.default_rng(1).permutation(LABELS)) < 0.03


def test_easy_photos_earn_no_more_than_the_cap():
    assert fit_weight(log_softmax(3 * np.eye(4)[LABELS], axis=1), LABELS) == MOST_WEIGHT


def test_cameras_count_alike_in_the_loss():
    scores = np.log([[0.5, 0.5]] * 9 + [[0.9, 0.1]])
    assert held_out_loss(scores, np.array([0] * 9 + [1])) == pytest.approx(-np.log(0.05) / 2)
