import numpy as np
import pytest

from cgap.simulation.camera import Shot
from simulated import camera, photo


def residuals(model, body):
    photos = [photo(model, 100 + 50 * body + n, body=body) for n in range(12)]
    rows = np.stack([one.residual.values().ravel() for one in photos])
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_correlations_are_those_of_a_real_pair_of_phones():
    first, second = residuals(5, 0), residuals(5, 1)
    within = (first @ first.T)[np.triu_indices(len(first), 1)].mean()
    assert within == pytest.approx(0.025, rel=0.3)
    assert (first @ second.T).mean() == pytest.approx(0.0034, rel=0.3)
    assert abs((first @ residuals(1, 1).T).mean()) < 0.0005


def test_shot_is_repeatable_and_exposures_differ():
    assert Shot(camera(0), 1).jpeg() == Shot(camera(0), 1).jpeg()
    assert Shot(camera(0), 1).jpeg() != Shot(camera(0), 1, exposure=1).jpeg()
