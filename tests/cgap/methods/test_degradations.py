import numpy as np
import pytest

from cgap.errors import CgapError
from cgap.methods.degradations import add_gaussian_noise, compress_jpeg, gaussian_blur

GREY = np.full((96, 96, 3), 128, np.uint8)


@pytest.mark.parametrize("variance", [0, 3, 9])
def test_noise_has_the_variance_asked_for(variance):
    noise = add_gaussian_noise(GREY, variance=variance, seed=0) - 128.0
    assert noise.var() == pytest.approx(variance, rel=0.06)
    assert abs(noise.mean()) < 0.05


def test_noise_is_seeded_and_clips_at_white():
    first, again, other = (add_gaussian_noise(GREY + 127, variance=9, seed=s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    assert first.min() > 230


def test_lower_jpeg_quality_loses_more():
    photo = np.random.default_rng(0).integers(0, 256, (33, 40, 1), dtype=np.uint8).repeat(3, axis=2)
    errors = [np.std(compress_jpeg(photo, quality=q) - photo.astype(int)) for q in (100, 90, 80)]
    assert 0 < errors[0] < errors[1] < errors[2] < 10


@pytest.mark.parametrize("radius", [0, 3, 5, 7])
def test_blur_spreads_a_line_over_the_radius_within_its_colour(radius):
    photo = np.zeros((8, 31, 3), np.uint8)
    photo[:, 15, 0] = 255
    blurred = gaussian_blur(photo, radius=radius)
    profile, offsets = blurred[4, :, 0], np.arange(-15, 16)
    assert np.sqrt(np.average(offsets**2, weights=profile)) == pytest.approx(radius / 3, rel=0.03)
    assert not profile[abs(offsets) > radius].any()
    assert not blurred[..., 1:].any()


@pytest.mark.parametrize(
    ("degrade", "settings"),
    [
        (add_gaussian_noise, {"variance": -1, "seed": 0}),
        (compress_jpeg, {"quality": 0}),
        (gaussian_blur, {"radius": -1}),
    ],
)
def test_impossible_strengths_are_refused(degrade, settings):
    with pytest.raises(CgapError, match=next(iter(settings))):
        degrade(GREY, **settings)
