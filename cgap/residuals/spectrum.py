"""Clear what repeats from a residual's spectrum, and flatten the rest.

A sensor's PRNU never repeats. Readout lines, the colour filter and JPEG blocks do, so their power
gathers in lone frequencies, or in whole rows or columns of the spectrum. This is the linear-pattern
removal and the DFT Wiener filter of Chen et al. (2008).
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import scipy.fft

from cgap.compiled import kernel

BANDS = 32
WHITENING = -0.45
# In cycles a pixel. Demosaicing, denoising and compression take the finest PRNU first.
HALF_FREQUENCY, ROLL_OFF = 0.55, 5
# Chance takes one frequency in 8,000 to this many times the mean power.
PEAK = 9.0
# In standard deviations. A needless removal only costs a little signal, so the bar is low.
LINE = 3.5
LINE_NEIGHBOURHOOD = 41
SHOULDER, FEWEST_REPEATS_TO_CLEAR = 1.5, 12


class Whitened(NamedTuple):
    values: np.ndarray
    # By frequency from 0 to 1/2: how far the spectrum's rows, and its columns, stood out.
    line_scores: tuple[np.ndarray, np.ndarray]


def spectrum_of(values: np.ndarray) -> np.ndarray:
    """Padded to quick lengths, which stay even."""
    shape = [2 * scipy.fft.next_fast_len(length // 2, real=True) for length in values.shape]
    return scipy.fft.rfft2(values, shape)


def whiten(
    values: np.ndarray, step: tuple[float, float], repeats: Sequence[float] = (1, 1)
) -> Whitened:
    """`step` is the grid's. `repeats` are those of a tile that was subtracted, down and across."""
    rows, columns = values.shape
    spectrum = spectrum_of(values)
    pairs = spectrum.view(np.float32)
    power = _power(pairs)
    size = power.shape[::-1]
    bands = cv2.resize(power[:, :-1], (BANDS // 2, BANDS), interpolation=cv2.INTER_AREA)
    bands = cv2.blur(bands, (3, 3)) + np.float32(1e-12)
    gain = bands**WHITENING * band_weights(step)
    gain *= np.sqrt(bands.sum() / (bands * gain * gain).sum())
    down, across = _relative_power(power, cv2.resize(1 / bands, size))
    # A real plane's spectrum is symmetric, so each row also holds the other half of its opposite.
    down = _line_scores((down + np.roll(down[::-1], 1)) / 2, columns)
    across = _line_scores(across, rows)
    kept = [(scores < LINE).astype(np.float32) for scores in (down, across)]
    kept[0][0] = kept[1][0] = 0
    if (spacing := max(repeats)) >= FEWEST_REPEATS_TO_CLEAR:
        # A tile that is stronger in some places leaves shoulders beside its lines.
        lines = kept[int(np.argmax(repeats))]
        frequencies = np.arange(len(lines))
        if lines is kept[0]:
            frequencies = np.minimum(frequencies, len(lines) - frequencies)
        lines[np.abs((frequencies + spacing / 2) % spacing - spacing / 2) < SHOULDER] = 0
    _apply(pairs, power, cv2.resize(gain, size), *kept)
    whitened = scipy.fft.irfft2(spectrum, overwrite_x=True)[:rows, :columns]
    return Whitened(np.ascontiguousarray(whitened), (down[: len(down) // 2 + 1], across))


def band_weights(step: tuple[float, float]) -> np.ndarray:
    """For each of the spectrum's coarse bands, how much PRNU it tends to hold."""
    centres = np.abs(np.fft.fftfreq(BANDS) + 0.5 / BANDS)
    frequency = np.hypot(centres[:, None] / step[1], centres[: BANDS // 2] / step[0])
    return (1 / (1 + (frequency / HALF_FREQUENCY) ** ROLL_OFF)).astype(np.float32)


@lru_cache(1024)
def null_variance(step: tuple[float, float]) -> float:
    """By how much the weights widen the correlation of two unrelated residuals."""
    power = np.square(band_weights(step))
    return float(np.square(power).mean() / power.mean() ** 2)


def _line_scores(means: np.ndarray, count: int) -> np.ndarray:
    """Of means of `count` relative powers, in standard deviations above their neighbours."""
    padded = np.pad(means, LINE_NEIGHBOURHOOD // 2, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, LINE_NEIGHBOURHOOD)
    usual = np.sort(windows, axis=1)[:, LINE_NEIGHBOURHOOD // 2]
    return (means / (usual + 1e-9) - 1) * np.sqrt(count)


@kernel
def _power(pairs: np.ndarray) -> np.ndarray:
    power = np.empty((len(pairs), pairs.shape[1] // 2), np.float32)
    for y in range(len(power)):
        row, out = pairs[y], power[y]
        for x in range(len(out)):
            out[x] = row[2 * x] * row[2 * x] + row[2 * x + 1] * row[2 * x + 1]
    return power


@kernel
def _relative_power(power: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scales `power` in place. Returns the means of its rows and columns, with peaks capped."""
    height, width = power.shape
    down, across = np.empty(height, np.float32), np.zeros(width, np.float32)
    for y in range(height):
        row, factors, total = power[y], factor[y], np.float32(0)
        for x in range(width):
            row[x] *= factors[x]
            capped = min(row[x], np.float32(PEAK))
            across[x] += capped
            total += capped
        down[y] = total / width
    return down, across / np.float32(height)


@kernel
def _apply(
    pairs: np.ndarray, power: np.ndarray, gain: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> None:
    for y in range(len(power)):
        row, powers, gains, kept = pairs[y], power[y], gain[y], rows[y]
        for x in range(len(powers)):
            factor = gains[x] * columns[x] * kept * np.float32(powers[x] < np.float32(PEAK))
            row[2 * x] *= factor
            row[2 * x + 1] *= factor
