from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgap.errors import CgapError
from cgap.evaluation.draws import Protocol, Sample, draw

SAMPLES = [
    Sample(f"model{model}_{body}", f"model{model}", "flat" if photo < 3 else "street")
    for model in range(4)
    for body in range(2)
    for photo in range(10)
]


def cameras(rows):
    return Counter(SAMPLES[row].camera for row in rows)


@given(
    st.integers(0, 999), st.integers(1, 12), st.sampled_from([0, 0.3]), st.sampled_from([0, 0.5])
)
def test_each_photo_has_one_role_and_each_camera_is_tested(seed, shots, held_out, unknown):
    protocol = Protocol(shots=shots, held_out=held_out, unknown=unknown)
    references, pool, test = drawn = draw(SAMPLES, protocol, seed)
    assert drawn == draw(SAMPLES, protocol, seed)
    assert sorted(references + pool + (test if held_out else [])) == list(range(len(SAMPLES)))
    assert held_out or test == pool
    assert list(cameras(references).values()) == [min(shots, 9)] * round(8 * (1 - unknown))
    assert len(cameras(test)) == 8


def test_holding_out_keeps_the_references_and_seeds_change_them():
    plain = draw(SAMPLES, Protocol(), 1).references
    assert draw(SAMPLES, Protocol(held_out=0.4), 1).references == plain
    assert draw(SAMPLES, Protocol(), 2).references != plain


def test_references_come_from_the_largest_scene():
    references = draw(SAMPLES, Protocol(one_scene=True), 0).references
    assert {SAMPLES[row].scene for row in references} == {"street"}


def test_siblings_stay_in_the_pool_without_references():
    references, pool, _ = draw(SAMPLES, Protocol(siblings_unknown=True), 0)
    assert len(cameras(references)) == len({SAMPLES[row].model for row in references}) == 4
    assert len(cameras(pool)) == 8


def test_the_papers_selections():
    protocol = Protocol(
        label="model", shots=2, one_device=True, flat_fields=False, classes=3, pool_per_class=4
    )
    references, pool, _ = draw(SAMPLES, protocol, 0)
    assert list(cameras(pool).values()) == [4, 4, 4]
    assert {(SAMPLES[r].camera[-1], SAMPLES[r].scene) for r in references + pool} == {
        ("0", "street")
    }
    assert Protocol(label="model", classes=35).within(SAMPLES).classes == 4


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (SAMPLES[:10], {}, "2 known classes"),
        (SAMPLES, {"classes": 9}, "9 classes from 8"),
        ([Sample("a"), Sample("b")] * 3, {"one_scene": True}, "need scenes"),
        (SAMPLES, {"shots": 0}, "shots cannot be 0"),
        (SAMPLES, {"unknown": "half"}, "unknown cannot be 'half'"),
    ],
)
def test_impossible_draws_name_the_cause(samples, options, message):
    with pytest.raises(CgapError, match=message):
        draw(samples, Protocol.pick(options), 0)
