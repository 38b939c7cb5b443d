import numpy as np
import pytest

from cgap.errors import CgapError
from cgap.methods.ncc_expansion import expand_labels, paper_residual
from cgap.methods.prnu import noise_residual

# Two references, then a pool from their cameras and from an unknown third.
TRUTH = np.array([0, 1] + [0, 1] * 5 + [2] * 110)
LABELS = np.where(np.arange(len(TRUTH)) < 2, TRUTH, -1)
RNG = np.random.default_rng(0)
RESIDUALS = 0.6 * RNG.normal(size=(3, 64, 64))[TRUTH] + RNG.normal(size=(len(TRUTH), 64, 64))


def added(**settings):
    return np.flatnonzero(expand_labels(RESIDUALS, LABELS, **settings).pseudo_labels != -1)


def test_one_pass_gives_each_reference_its_best_candidate():
    ncc = np.corrcoef(RESIDUALS.reshape(len(TRUTH), -1))[0, 2:]
    expansion = expand_labels(RESIDUALS, LABELS, candidates=len(ncc))
    best = 2 + ncc.argmax()
    assert np.flatnonzero(expansion.reference == 0).tolist() == [best]
    assert expansion.ncc[best] == pytest.approx(ncc.max(), abs=1e-5)
    assert TRUTH[added()].tolist() in ([0, 1], [1, 0])


def test_passes_repeat_until_only_strangers_are_left():
    expansion = expand_labels(RESIDUALS, LABELS, passes=None)
    expected = np.where((LABELS == -1) & (TRUTH < 2), TRUTH, -1)
    np.testing.assert_array_equal(expansion.pseudo_labels, expected)
    assert len(added(passes=3)) == 6


def test_it_stops_at_the_first_pass_that_adds_nothing():
    # Small draws often miss, so carrying on after an empty pass would find all ten.
    passes = expand_labels(RESIDUALS, LABELS, candidates=15, passes=1000).added_in_pass
    assert 0 < (passes > 0).sum() < 10
    assert set(passes[passes > 0]) == set(range(1, passes.max() + 1))


def test_it_stops_once_the_pool_is_smaller_than_the_draw():
    assert len(added(threshold=-1, passes=None)) == 120 - 99
    assert len(added(candidates=121)) == 0


def test_nothing_passes_a_threshold_above_the_true_correlation():
    assert len(added(threshold=0.5)) == 0


def test_the_seed_decides_the_draws():
    first, again, other = (added(candidates=3, threshold=-1, seed=s).tolist() for s in (1, 1, 2))
    assert first == again != other


def test_paper_residual_uses_the_central_224_px():
    photo = np.random.default_rng(1).integers(0, 256, (230, 244, 3), dtype=np.uint8)
    np.testing.assert_array_equal(paper_residual(photo), noise_residual(photo[3:227, 10:234]))
    with pytest.raises(CgapError, match="224"):
        paper_residual(photo[:223])
