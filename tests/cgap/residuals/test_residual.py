import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from cgap.grouping.comparison import plain_score
from cgap.grouping.fingerprint import Fingerprint
from cgap.reading.decoding import read_window
from cgap.reading.window import SIDES
from cgap.residuals.cells import CELL, cell_count, to_cells, to_square, turned
from cgap.residuals.code import Code, encode
from cgap.residuals.content import describe_content
from cgap.residuals.noise import split_noise
from cgap.residuals.periodic import remove_repeats
from cgap.residuals.residual import noise_residual
from cgap.residuals.traces import FAMILIES
from simulated import camera, jpeg, photo


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@given(st.sampled_from(SIDES[:4]), st.integers(-4, 4))
def test_cell_order_makes_a_turn_a_roll_and_a_smaller_window_a_prefix(side, turn):
    square = np.arange(side * side).reshape(side, side)
    cells = to_cells(square, CELL)
    assert np.array_equal(to_square(turned(cells, turn)), np.rot90(square, turn))
    margin = slice((side - 128) // 2, (side + 128) // 2)
    assert np.array_equal(to_square(cells[: cell_count(128)]), square[margin, margin])


def test_kernels_agree_with_plain_filters():
    luma = np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8)
    taps = np.array([1, 4, 6, 4, 1]) / 16
    detail = luma - ndimage.convolve(luma.astype(float), np.outer(taps, taps), mode="mirror")
    noise = split_noise(luma)
    assert np.allclose(noise.detail, detail, atol=1e-3)
    assert np.allclose(noise.variance, ndimage.uniform_filter(detail**2, 7, mode="mirror"), 1e-3)


def test_residual_recovers_the_planted_pattern():
    residual, _ = noise_residual(split_noise(read_window(jpeg(0, 0, flat=True)).planes[0]))
    assert correlation(residual, camera(0).gain) > 0.15
    assert abs(correlation(residual, camera(1).gain)) < 0.01


@given(st.integers(1, 128), st.integers(1, 128))
def test_repeats_are_removed_exactly_whatever_the_weights(rows, columns):
    rng = np.random.default_rng(rows)
    pattern = np.tile(rng.standard_normal((rows, columns), np.float32), (128, 128))
    detail = pattern[:128, :128].copy()
    remove_repeats(detail, rng.random((128, 128), np.float32) + 0.01, (rows, columns))
    assert np.abs(detail).max() < 1e-3


@pytest.mark.parametrize(("bits", "fidelity"), [(1, 0.72), (2, 0.9), (4, 0.97)])
def test_code_keeps_the_residual_and_survives_storage(bits, fidelity):
    luma = read_window(jpeg(0, 0)).planes[0]
    noise = split_noise(luma)
    residual, _ = noise_residual(noise)
    stored = encode(residual, describe_content(luma, noise.variance), bits=bits).to_bytes()
    code = Code.from_bytes(stored)
    decoded = np.zeros((code.cells, 4, 256), np.float32)
    assert np.allclose(code.add_to(decoded), np.square(decoded).mean(axis=2), rtol=1e-4)
    assert correlation(to_square(decoded), residual) > fidelity
    assert np.array_equal(np.unpackbits(code.signs()), (decoded > 0).ravel())


@pytest.mark.parametrize("side", SIDES)
def test_every_window_fits_the_budget_and_tells_cameras_apart(side):
    small = photo(0, 1, size=(side, side), flat=True)
    assert len(small.code.to_bytes()) + small.traces.nbytes <= 160 * 1024 - 2048
    assert small.code.side == side and len(small.traces) == sum(FAMILIES.values())
    same, other = (Fingerprint.of(photo(m, 2, size=(side, side), flat=True)) for m in (0, 1))
    assert plain_score(Fingerprint.of(small), same, 0) > 5 > plain_score(same, other, 0)
