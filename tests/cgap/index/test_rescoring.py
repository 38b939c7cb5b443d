import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgap.index.rescoring import Codes
from cgap.residuals.cells import cell_count
from cgap.residuals.code import Code
from cgap.residuals.levels import read_only
from cgap.residuals.periodic import NULL_VARIANCE

kinds = st.tuples(st.sampled_from([128, 192, 256]), st.sampled_from([1, 2, 4]))


def random_code(side, bits, seed):
    def noise(size, low=0, high=256):
        return rng.integers(low, high, (cell_count(side), 4, size), np.uint8)

    rng = np.random.default_rng(seed)
    return Code(read_only(noise(32 * bits)), noise(1, 170, 200), noise(4), noise(1), 1.0)


def decoded(code):
    values = np.zeros((code.cells, 4, 256), np.float32)
    code.add_to(values)
    return values


@given(st.lists(kinds, min_size=1, max_size=5), st.sampled_from([128, 256]), st.integers(0, 3))
def test_scores_from_codes_equal_those_of_decoded_residuals(codes, side, turn):
    codes = [random_code(*kind, seed) for seed, kind in enumerate(codes)]
    other = decoded(random_code(side, 4, 99))
    energy, seen = np.square(other).mean(axis=2), []
    for batch in Codes.of(codes).batches():
        chosen = np.arange(len(batch.rows))
        scores = batch.scores(chosen, np.full(len(chosen), turn), other, energy)
        for row, score, signs in zip(batch.rows, scores, batch.signs(), strict=True):
            own = decoded(codes[row])
            assert np.array_equal(np.unpackbits(signs), own.ravel() > 0)
            assert np.array_equal(signs, codes[row].signs())
            assert np.allclose(codes[row].energy(), np.square(own).mean(axis=2), rtol=1e-4)
            a, b = own[: len(other)], np.roll(other, turn, axis=1)[: len(own)]
            assert np.allclose(codes[row].products(other, turn), (a * b).sum(axis=2), atol=1e-3)
            variance = (np.square(a).sum(axis=2) * np.square(b).mean(axis=2)).sum() * NULL_VARIANCE
            assert score == pytest.approx((a * b).sum() / np.sqrt(variance), abs=1e-3)
        seen += batch.rows.tolist()
    assert sorted(seen) == list(range(len(codes)))


def test_the_same_blank_cells_do_not_make_two_codes_alike():
    blank = np.arange(cell_count(256) * 4).reshape(-1, 4) % 2 == 0
    first, second = (random_code(256, 1, seed) for seed in (0, 1))
    levels = np.where(blank[..., None], first.levels, second.levels)
    second = Code(read_only(levels), second.scales, second.sketch, second.layout, 1.0)
    (batch,) = Codes.of([first.blanked(blank), second.blanked(blank)]).batches()
    assert np.unpackbits(np.bitwise_xor(*batch.signs())).mean() == pytest.approx(0.5, abs=0.01)
