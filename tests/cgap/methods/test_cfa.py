import numpy as np
import pytest
from scipy import ndimage

from cgap.methods.cfa import cfa_features, interpolation_weights

# (row, column, colour) rebuilt by each of the five filters.
TARGETS = [[(0, 0, 1), (1, 1, 1)], [(0, 1, 0)], [(0, 1, 2)], [(1, 0, 0)], [(1, 0, 2)]]


def random_filters(rng):
    filters = rng.normal(0, 0.06, (5, 48))
    return filters + (1 - filters.sum(axis=1, keepdims=True)) / 48


def demosaic(mosaic, filters):
    photo = np.repeat(mosaic[..., None], 3, axis=2).astype(float)
    for weights, targets in zip(filters, TARGETS, strict=True):
        filtered = ndimage.correlate(mosaic.astype(float), np.insert(weights, 24, 0).reshape(7, 7))
        for row, column, colour in targets:
            photo[row::2, column::2, colour] = filtered[row::2, column::2]
    return np.rint(photo).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("shape", [(256, 256), (64, 64), (101, 150)])
def test_planted_interpolation_weights_are_recovered(shape):
    rng = np.random.default_rng(0)
    filters = random_filters(rng)
    features = cfa_features(demosaic(rng.integers(100, 220, shape), filters))
    np.testing.assert_allclose(features[:240], filters.ravel(), atol=2e-3)
    assert features[240:].max() < 1e-5


def test_variances_measure_how_the_filters_differ_between_blocks():
    rng = np.random.default_rng(1)
    mosaic = rng.integers(70, 190, (134, 134))
    upper, lower = random_filters(rng), random_filters(rng)
    photo = np.vstack([demosaic(mosaic, upper)[:67], demosaic(mosaic, lower)[67:]])
    means, variances = cfa_features(photo).reshape(2, 5, 48)
    np.testing.assert_allclose(means, (upper + lower) / 2, atol=2e-3)
    np.testing.assert_allclose(np.sqrt(variances), abs(upper - lower) / 2, atol=2e-3)


def test_faint_texture_gives_the_same_weights_when_dark_or_bright():
    texture = np.random.default_rng(2).integers(0, 3, (134, 134, 3), dtype=np.uint8)
    dark, middle, bright = (interpolation_weights(texture + level) for level in (0, 127, 253))
    np.testing.assert_allclose(dark, middle, atol=1e-8)
    np.testing.assert_allclose(bright, middle, atol=1e-8)
