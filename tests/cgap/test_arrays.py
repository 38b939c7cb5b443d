import numpy as np
import pytest

import cgap
from cgap.errors import CgapError
from simulated import picture


@pytest.fixture(scope="module")
def camera():
    return cgap.fingerprint(cgap.residual(np.rot90(picture(0, n), n)) for n in range(3))


@pytest.mark.parametrize(
    "form",
    [lambda a: a, lambda a: a / 255, lambda a: a[..., 1], lambda a: a.astype(np.uint16) * 257],
    ids=["rgb", "float", "grey", "16 bits"],
)
def test_own_photo_matches_and_a_stranger_does_not(camera, form):
    own, other = (
        cgap.compare(cgap.residual(form(np.rot90(picture(model, 50)))), camera) for model in (0, 1)
    )
    assert (cgap.decide(own).verdict, own.transform.rotation) == ("match", 1)
    assert cgap.decide(other).verdict == "no_match" and own.pce > 100 > abs(other.pce)
    assert camera.sums.values.shape == cgap.residual(np.asarray(picture(0, 0))).values().shape


def test_photo_is_not_scored_against_itself(camera):
    inside, fresh = (cgap.compare(cgap.residual(picture(0, n)), camera) for n in (0, 50))
    assert inside.has_copy and inside.pce < 3 * fresh.pce


@pytest.mark.parametrize(
    "image", [np.zeros(9), np.zeros((200, 200, 2), np.uint8), np.full((200, 200), 7.0)]
)
def test_bad_array_is_refused(image):
    with pytest.raises(CgapError, match="an image is"):
        cgap.residual(image)


def test_no_residuals_make_no_fingerprint():
    with pytest.raises(CgapError, match="one or more"):
        cgap.fingerprint([])
