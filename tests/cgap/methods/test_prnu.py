import numpy as np
import pytest
from scipy import ndimage

from cgap.errors import CgapError
from cgap.methods.correlation import unit_vectors, zero_shift_pce
from cgap.methods.prnu import estimate_fingerprint, intensity, noise_residual
from cgap.methods.prnu_matching import match_fingerprints

SHAPE = (97, 112)
GAINS = np.random.default_rng(0).normal(0, 0.01, (3, *SHAPE))


def shoot(gain, rng, *, offsets=0.0):
    scene = 130 + 300 * ndimage.gaussian_filter(rng.normal(size=(*SHAPE, 3)), (5, 5, 0))
    levels = scene * (1 + gain[..., None]) + offsets + rng.normal(0, 2, scene.shape)
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def measure(photos):
    return np.array([noise_residual(p) for p in photos]), np.array([intensity(p) for p in photos])


def ncc(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_fingerprint_recovers_the_planted_gains():
    rng = np.random.default_rng(1)
    fingerprint = estimate_fingerprint(*measure([shoot(GAINS[0], rng) for _ in range(8)]))
    assert ncc(fingerprint, GAINS[0]) > 0.85


def test_fingerprint_trusts_bright_photos_but_not_clipped_ones():
    levels = np.array([200.0, 5, 5, 255])[:, None, None] * np.ones(SHAPE)
    residuals = levels * GAINS[0] * (levels < 255) + np.random.default_rng(2).normal(size=SHAPE) / 5
    residuals[3] = 500 * GAINS[1]
    residuals[1:3] += 100 * GAINS[2]
    assert ncc(estimate_fingerprint(residuals, levels), GAINS[0]) > 0.95


@pytest.mark.parametrize("pattern", ["columns", "diagonal wave"])
def test_patterns_shared_by_cameras_do_not_link_them(pattern):
    rng = np.random.default_rng(3)
    rows, columns = np.indices(SHAPE)
    offsets = {
        "columns": rng.normal(0, 2, SHAPE[1])[columns],
        "diagonal wave": 2 * np.sin(2 * np.pi * (20 * rows / SHAPE[0] + 30 * columns / SHAPE[1])),
    }[pattern][..., None]
    first, second = (noise_residual(shoot(gain, rng, offsets=offsets)) for gain in GAINS[:2])
    assert abs(ncc(first, second)) < 0.04


def test_known_cameras_match_and_strangers_and_flat_photos_do_not():
    rng = np.random.default_rng(4)
    fingerprints = np.array(
        [estimate_fingerprint(*measure([shoot(gain, rng) for _ in range(2)])) for gain in GAINS[:2]]
    )
    flat = [np.full((*SHAPE, 3), level, np.uint8) for level in (0, 77, 255)]
    matches = match_fingerprints(*measure([shoot(g, rng) for g in GAINS] + flat), fingerprints)
    assert matches.nearest[:2].tolist() == [0, 1]
    assert matches.is_match.tolist() == [True, True, False, False, False, False]
    assert not matches.pce[3:].any()
    assert not matches.ncc[3:].any()


def test_unit_vectors_give_the_correlation_coefficient():
    patterns = GAINS + GAINS[0] + np.arange(3)[:, None, None] / 10
    vectors = unit_vectors(patterns)
    np.testing.assert_allclose(vectors @ vectors.T, np.corrcoef(patterns.reshape(3, -1)), atol=1e-4)


def test_pce_agrees_with_its_definition_and_keeps_the_sign():
    first, second = GAINS[0, :16, :19], (GAINS[0] + GAINS[1])[:16, :19]
    far = [
        ncc(first, np.roll(second, (down, right), (0, 1)))
        for down, right in np.ndindex(16, 19)
        if min(down, 16 - down) > 5 or min(right, 19 - right) > 5
    ]
    expected = ncc(first, second) ** 2 / np.mean(np.square(far))
    assert zero_shift_pce(first, second) == pytest.approx(expected, rel=1e-4)
    assert zero_shift_pce(first, -second) == pytest.approx(-expected, rel=1e-4)


def test_mismatched_sizes_are_refused():
    with pytest.raises(CgapError, match="one size"):
        estimate_fingerprint([GAINS[0]], [GAINS[0, 1:]])
    with pytest.raises(CgapError, match="same pixels"):
        match_fingerprints(GAINS, GAINS, GAINS[:, 1:])


def test_ncc_is_that_of_the_lit_fingerprints():
    rng = np.random.default_rng(0)
    residuals, fingerprints = rng.normal(size=(2, 3, 32, 32))
    lumas = rng.uniform(0, 255, (3, 32, 32))
    expected = [
        max(np.corrcoef(w.ravel(), (k * i).ravel())[0, 1] for k in fingerprints)
        for w, i in zip(residuals, lumas, strict=True)
    ]
    found = match_fingerprints(residuals, lumas, fingerprints)
    assert found.ncc == pytest.approx(expected, abs=1e-5)
