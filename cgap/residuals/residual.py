"""The noise residual of a window: weighted, free of repeats, and nearly white."""

from functools import partial

import numpy as np
import scipy.fft

from cgap.compiled import kernel
from cgap.residuals.noise import Noise
from cgap.residuals.periodic import Period, find_period, remove_repeats, tile_sums

JPEG_UNIT = 16
SPECTRUM_BANDS = 32
WHITENING = -0.3


def model_periods(side: int) -> list[Period]:
    """Readout lines, the colour filter and JPEG blocks are shared by all cameras of a model."""
    return [(2, side), (side, 2), (JPEG_UNIT, JPEG_UNIT)]


def noise_residual(noise: Noise) -> tuple[np.ndarray, np.ndarray]:
    """The residual, float32 like the window, and its coarse power spectrum before whitening.

    Uses up `noise.detail`.
    """
    detail, weight = noise.detail, noise.weight
    side = len(detail)
    for period in model_periods(side):
        remove_repeats(detail, weight, period)
    residual, spectrum, power = _transform(noise)
    fold = partial(tile_sums, residual, residual)
    if found := find_period(power.sum(axis=1), power.sum(axis=0), fold):
        remove_repeats(detail, weight, found)
        _, spectrum, power = _transform(noise)
    bands = _band_means(power) + np.float32(1e-12)
    gain = bands**WHITENING
    gain *= np.sqrt(bands.sum() / (bands * gain * gain).sum())
    apply_gain(spectrum.view(np.float32), interpolate_across(gain, side))
    return scipy.fft.irfft2(spectrum, overwrite_x=True), bands


def _transform(noise: Noise) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    residual = noise.detail * noise.weight
    spectrum = scipy.fft.rfft2(residual)
    return residual, spectrum, _power(spectrum.view(np.float32))


@kernel
def _power(pairs: np.ndarray) -> np.ndarray:
    power = np.empty((len(pairs), pairs.shape[1] // 2), np.float32)
    for y in range(len(power)):
        row, out = pairs[y], power[y]
        for x in range(len(out)):
            out[x] = row[2 * x] * row[2 * x] + row[2 * x + 1] * row[2 * x + 1]
    return power


def _band_means(power: np.ndarray) -> np.ndarray:
    width = len(power) // SPECTRUM_BANDS
    rows = power.reshape(SPECTRUM_BANDS, width, -1).mean(axis=1)
    return rows[:, :-1].reshape(SPECTRUM_BANDS, -1, width).mean(axis=2)


def interpolate_across(gain: np.ndarray, side: int) -> np.ndarray:
    """Each band's gains at every horizontal frequency, once for each part of a complex value."""
    place = ((np.arange(side // 2 + 1) + 0.5) * SPECTRUM_BANDS / side - 0.5).repeat(2)
    place = place.clip(0, gain.shape[1] - 1.001)
    lower = place.astype(int)
    share = (place - lower).astype(np.float32)
    return np.ascontiguousarray(gain[:, lower] * (1 - share) + gain[:, lower + 1] * share)


@kernel
def apply_gain(pairs: np.ndarray, gain: np.ndarray) -> None:
    # A smooth gain keeps the filter short, so a stamp does not leak beyond its own cells.
    for y in range(len(pairs)):
        place = (y + 0.5) * SPECTRUM_BANDS / len(pairs) - 0.5 + SPECTRUM_BANDS
        share = np.float32(place - int(place))
        lower, upper = gain[int(place) % SPECTRUM_BANDS], gain[(int(place) + 1) % SPECTRUM_BANDS]
        row = pairs[y]
        for x in range(len(row)):
            row[x] *= lower[x] + share * (upper[x] - lower[x])
