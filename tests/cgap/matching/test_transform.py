import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgap.matching.transform import Transform, centred
from cgap.residuals.grid import Frame

pairs = lambda low, high: st.tuples(st.floats(low, high), st.floats(low, high))  # noqa: E731
turns, shifts, zero = st.integers(0, 3), pairs(-500, 500), st.just(0.0)
transforms = st.builds(Transform, turns, pairs(0.2, 4), shifts, st.booleans(), zero, zero)
even = st.floats(0.2, 4).map(lambda scale: (scale, scale))
tilted = st.builds(Transform, turns, even, shifts, st.booleans(), st.floats(-3, 3), zero)


def flat(transform):
    return [transform.rotation, *transform.scale, *transform.shift, *map(float, transform[3:])]


@given(transforms | tilted)
def test_inverse_undoes(transform):
    for both in (transform.then(transform.inverse()), transform.inverse().then(transform)):
        assert flat(both) == pytest.approx(flat(Transform()), abs=1e-6)


@given(st.tuples(*[transforms] * 3) | st.tuples(*[tilted] * 3))
def test_chains_group_either_way(chain):
    a, b, c = chain
    assert flat(a.then(b).then(c)) == pytest.approx(flat(a.then(b.then(c))), abs=1e-6)


@given(st.integers(0, 3), st.integers(0, 128), st.integers(0, 64))
def test_warp_puts_a_turned_crop_back_where_it_was_cut(turn, left, top):
    frame = np.random.default_rng(0).standard_normal((192, 256), np.float32)
    area = np.s_[top : top + 128, left : left + 128]
    warp = Transform(turn, shift=(left - 64, top - 32)).warp(Frame(128, 128), Frame(256, 192))
    expected = np.zeros_like(frame)
    expected[area] = frame[area]
    assert np.array_equal(warp.values(np.rot90(frame[area], turn).copy()), expected)


def test_a_size_suggests_its_transforms():
    def scales(photo, resized=True):
        return {round(one.scale[0], 3) for one in centred(photo, Frame(4032, 3024), resized)}

    assert scales(Frame(4032, 3024)) == scales(Frame(4032, 2268)) == {1}
    assert scales(Frame(1024, 768)) == {0.254, 0.339, 1}  # whole, cut across, or as it is
    assert scales(Frame(1024, 768), resized=False) == {1}
    assert scales(Frame(1080, 1080)) == {0.357, 1}
    assert scales(Frame(5000, 1000)) == set()
