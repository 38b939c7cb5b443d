import numpy as np
import pytest
import pywt
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage.feature import local_binary_pattern

from cgap.methods.lbp import diagonal_detail, lbp_features, prediction_error, uniform_histogram

planes = arrays(
    np.int16, array_shapes(min_dims=2, max_dims=2, min_side=3), elements=st.integers(0, 255)
)
quick = settings(max_examples=30, derandomize=True, deadline=None)


@pytest.fixture(scope="module")
def uniform_codes():
    """The codes that scikit-image counts as uniform, in rising order."""
    noise = np.random.default_rng(0).integers(0, 256, (128, 128))
    codes = local_binary_pattern(noise, 8, 1)
    return np.unique(codes[local_binary_pattern(noise, 8, 1, "uniform") <= 8]).astype(int)


def square_window_codes(plane):
    """scikit-image samples a circle; radius 1 hits the window's sides, and sqrt 2 its corners."""
    sides = local_binary_pattern(plane, 8, 1).astype(int) & 0b01010101
    corners = local_binary_pattern(plane, 8, np.sqrt(2)).astype(int) & 0b10101010
    return (sides | corners)[1:-1, 1:-1]


@quick
@given(plane=planes)
def test_histogram_agrees_with_scikit_image(uniform_codes, plane):
    codes = square_window_codes(plane)
    shares = [np.mean(codes == code) for code in uniform_codes]
    np.testing.assert_allclose(uniform_histogram(plane), [*shares, 1 - sum(shares)], atol=1e-12)


@quick
@given(planes)
def test_prediction_is_the_median_of_above_left_and_their_plane(plane):
    above, left, corner = plane[:-1, 1:], plane[1:, :-1], plane[:-1, :-1]
    median = np.median([above, left, above + left - corner], axis=0)
    np.testing.assert_array_equal(prediction_error(plane), plane[1:, 1:] - median)


@quick
@given(planes)
def test_diagonal_detail_agrees_with_pywavelets(plane):
    band = pywt.dwt2(plane.astype(float), "haar")[1][2][: len(plane) // 2, : plane.shape[1] // 2]
    np.testing.assert_allclose(diagonal_detail(plane), 2 * band, atol=1e-9)


def test_features_are_three_domains_of_red_then_of_green():
    crop = np.random.default_rng(1).integers(0, 256, (40, 41, 3), dtype=np.uint8)
    for colour, histograms in enumerate(lbp_features(crop).reshape(2, 3, 59)):
        plane = crop[..., colour].astype(np.int64)
        domains = [plane, prediction_error(plane), diagonal_detail(plane)]
        np.testing.assert_allclose(histograms, [uniform_histogram(d) for d in domains], rtol=1e-6)
