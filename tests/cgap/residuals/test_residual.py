import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from cgap.errors import CgapError, NotAssessable
from cgap.residuals import filter as spectral
from cgap.residuals.grid import TILE, Frame
from cgap.residuals.periodic import Tile, without_tile
from cgap.residuals.photo import measure
from cgap.residuals.quantising import Quantised
from cgap.residuals.resampling import Axis, resample
from cgap.residuals.residual import Residual
from cgap.residuals.traces import FAMILIES
from simulated import jpeg, photo


def noisy(shape, seed=0, deviation=3):
    return np.random.default_rng(seed).normal(128, deviation, shape).round().astype(np.uint8)


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def plain_filter(plane):
    """The same, one window at a time."""
    side, hop = spectral.SIDE, spectral.HOP
    level = gaussian_filter(plane, spectral.BLUR_SIGMA, mode="mirror", radius=5)
    detail = np.pad(plane - level, hop)
    total = np.zeros_like(detail)
    for top in range(0, len(detail) - hop, hop):
        for left in range(0, detail.shape[1] - hop, hop):
            area = np.s_[top : top + side, left : left + side]
            spectrum = spectral.ANALYSIS @ detail[area] @ spectral.ANALYSIS.T
            power = spectral.SMOOTHING @ spectrum**2 @ spectral.SMOOTHING.T
            spectrum /= power + spectral.POWER_FLOOR
            total[area] += spectral.SYNTHESIS @ spectrum @ spectral.SYNTHESIS.T
    return total[hop:-hop, hop:-hop] * spectral.GAIN[level.round().astype(int)]


def test_filter_equals_its_plain_form():
    plane = (noisy((64, 96)) + np.linspace(-90, 90, 96)).astype(np.float32)
    values = spectral.local_spectral_filter(plane).values
    assert values == pytest.approx(plain_filter(plane), abs=0.01 * float(values.std()))


@pytest.mark.parametrize("step", [0.6, 1.3, 2.52, 7.0])
def test_resampling_keeps_a_low_frequency_and_drops_one_that_would_alias(step):
    axes = Axis.centred(40, 400, step, 0.3), Axis.centred(48, 480, step)
    y, x = np.ogrid[:400, :480]

    def wave(y, x, frequency):
        return np.cos(2 * np.pi * frequency * (x + 0.5 * y)).astype(np.float32)

    low = 0.15 / max(step, 1)
    expected = wave(axes[0].places()[:, None], axes[1].places(), low)
    assert resample(wave(y, x, low), *axes) == pytest.approx(expected, abs=0.03)
    if step > 2:
        assert np.abs(resample(wave(y, x, 0.9 / step), *axes)).max() < 0.05


@given(st.integers(128, 20_000), st.integers(128, 20_000))
def test_any_size_of_photo_fits_into_512_kib(first, second):
    frame = Frame(max(first, second), min(first, second))
    rows, columns = frame.shape
    assert rows % TILE == columns % TILE == 0
    stored = rows * columns * (2 / 8 + 2 / 16 / 8 + 1.25 / 256) + 2 * sum(FAMILIES.values()) + 16
    assert stored <= 512 << 10
    assert frame.is_shrunk or frame.step == (1, 1)


@pytest.mark.parametrize("shape", [(3000, 4000), (2000, 2000), (960, 992), (131, 517)])
def test_stored_residual_is_small_and_comes_back_the_same(shape):
    residual = Residual.of(noisy(shape))
    data = residual.to_bytes()
    assert len(data) + 2 * sum(FAMILIES.values()) <= 512 << 10
    stored = Residual.from_bytes(data)
    assert stored.frame == residual.frame and stored.to_bytes() == data
    assert np.array_equal(stored.values(), residual.values())


def test_residual_of_another_filter_is_refused():
    with pytest.raises(CgapError, match="another version"):
        Residual.from_bytes(b"\x63\0" + photo(0, 0).residual.to_bytes()[2:])


def test_resized_copies_share_a_grid():
    sizes = (5712, 4284), (4032, 3024), (2048, 1536), (1600, 1200)
    assert len({Frame(*size).shape for size in sizes}) == 1


@pytest.mark.parametrize(("bits", "least"), [(2, 0.93), (4, 0.99)])
def test_quantising_keeps_the_values_and_each_blocks_strength(bits, least):
    values = np.random.default_rng(0).standard_normal((64, 96), np.float32)
    values[:, :32] *= 9
    back = Quantised.of(values, bits).levels().values()
    assert min(correlation(values[:, n : n + 32], back[:, n : n + 32]) for n in (0, 32)) > least
    assert back[:, :32].std() / back[:, 32:].std() == pytest.approx(9, rel=0.08)


@pytest.mark.parametrize("turn", [1, 2, 3])
@pytest.mark.parametrize("shape", [(301, 455), (1500, 2000)])
def test_turned_photo_gives_the_turned_residual(shape, turn):
    luma = noisy(shape)
    upright, turned = (Residual.of(np.rot90(luma, n).copy()) for n in (0, turn))
    as_stored = np.rot90(turned.values(), turned.turn)
    assert correlation(np.rot90(upright.values(), turn), as_stored) > 0.85


@pytest.mark.parametrize("tile", [(75, 100), (1500, 289), (64, 64)])
def test_repeated_tile_is_found_and_removed(tile):
    shape = 1500, 2000
    pattern = np.random.default_rng(5).normal(0, 2, tile)
    pattern = np.tile(pattern, (30, 40))[: shape[0], : shape[1]]
    first, second = ((noisy(shape, seed) + pattern).round().astype(np.uint8) for seed in (1, 2))
    assert correlation(first, second) > 0.25
    assert correlation(without_tile(first, Tile(*tile)), pattern) < 0.1
    assert abs(correlation(*(Residual.of(luma).values() for luma in (first, second)))) < 0.01


def test_lines_are_removed():
    lines = np.random.default_rng(5).normal(0, 2, 512)
    first, second = (noisy((512, 512), seed) + lines + lines[:, None] for seed in (1, 2))
    residuals = (Residual.of(luma.astype(np.uint8)).values() for luma in (first, second))
    assert correlation(first, second) > 0.4 and abs(correlation(*residuals)) < 0.02
    spectrum = np.abs(scipy.fft.rfft2(Residual.of(first.astype(np.uint8)).values()))
    assert spectrum[0].mean() < 0.5 * spectrum[5].mean()


@pytest.mark.parametrize(("shape", "cause"), [((100, 900), "small"), ((130, 60_000), "narrow")])
def test_unusable_shape_is_named(shape, cause):
    with pytest.raises(NotAssessable, match=cause):
        Residual.of(noisy(shape))


def test_measured_photo_has_its_facts_and_traces():
    found = measure(jpeg(0, 0, size=(640, 480)), "a.jpg")
    assert (found.path, found.width, found.height) == ("a.jpg", 640, 480)
    assert len(found.traces) == sum(FAMILIES.values()) and np.isfinite(found.traces).all()
