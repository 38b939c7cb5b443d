"""A planted transform near a given one is recovered."""

import cv2
import numpy as np
import pytest

from cgap.index.drift import Reach, refined
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import Transform
from cgap.residuals.residual import Residual

WIDTH, HEIGHT = 800, 608


def of(luma):
    return Fingerprint.of(Residual.of(np.ascontiguousarray(luma.round().astype(np.uint8))))


def noise(random):
    return cv2.GaussianBlur(random.normal(0, 5, (HEIGHT, WIDTH)), (0, 0), 0.5)


@pytest.mark.parametrize("seed", range(6))
def test_shift_scale_angle_and_turn_are_recovered(seed):
    random = np.random.default_rng(seed)
    pattern, turn = noise(random), 2 * (seed % 2)
    *shift, scale, angle = random.uniform((-2.5, -2.5, 0.997, -0.2), (2.5, 2.5, 1.003, 0.2))
    middle = np.array([WIDTH - 1, HEIGHT - 1]) / 2
    matrix = cv2.getRotationMatrix2D(tuple(middle + shift), angle, scale)
    matrix[:, 2] -= shift
    moved = cv2.warpAffine(pattern, matrix, (WIDTH, HEIGHT), flags=cv2.INTER_LANCZOS4)
    photo, camera = of(np.rot90(128 + moved + noise(random), turn)), of(128 + pattern)
    found = refined(photo, camera, Transform(), Reach(12, 4, 4), turns=(0, 2)).transform
    assert found.rotation == turn
    assert found.shift == pytest.approx(shift, abs=0.2)
    assert found.scale[0] == pytest.approx(scale, abs=0.0008)
    assert found.angle == pytest.approx(angle, abs=0.05)


def test_unrelated_photos_score_as_the_best_of_so_many_gaussians():
    random = np.random.default_rng(0)
    pairs = ([of(128 + noise(random)) for _ in range(2)] for _ in range(12))
    found = [refined(*pair, Transform(), Reach(12, 4)) for pair in pairs]
    assert {one.tries for one in found} == {25 * 25 * 9}
    assert 3 < np.mean([one.score for one in found]) < 4.2
