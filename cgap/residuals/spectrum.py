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
FEW_REPEATS = (1.5, 3.5)
SHOULDER, FEWEST_REPEATS_TO_CLEAR = 1.5, 12


class Whitened(NamedTuple):
    values: np.ndarray
    # By frequency from 0 to 1/2: how far the spectrum's rows, and its columns, stood out.
    line_scores: tuple[np.ndarray, np.ndarray]


class Lines(NamedTuple):
    """For the spectrum's rows, and for its columns."""

    scores: tuple[np.ndarray, np.ndarray]
    kept: tuple[np.ndarray, np.ndarray]


def quick_shape(shape: Sequence[int]) -> list[int]:
    """To which a plane is padded for its transform. The lengths stay even."""
    return [2 * scipy.fft.next_fast_len(length // 2, real=True) for length in shape]


def spectrum_of(values: np.ndarray) -> np.ndarray:
    """In OpenCV's packed form: all columns but the outer two are pairs of real and imaginary."""
    rows, columns = np.subtract(quick_shape(values.shape), values.shape).tolist()
    padded = cv2.copyMakeBorder(values, 0, rows, 0, columns, cv2.BORDER_CONSTANT)
    return cv2.dft(padded, padded)


def plane_of(spectrum: np.ndarray) -> np.ndarray:
    """Uses up the spectrum."""
    return cv2.idft(spectrum, spectrum, cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)


def whiten(
    values: np.ndarray, step: tuple[float, float], repeats: Sequence[float] = (1, 1)
) -> Whitened:
    """`step` is the grid's. `repeats` are those of a tile that was subtracted, down and across."""
    rows, columns = values.shape
    spectrum = spectrum_of(values)
    power = _power(spectrum)
    size = power.shape[::-1]
    means = cv2.resize(power[:, :-1], (BANDS // 2, BANDS), interpolation=cv2.INTER_AREA)
    bands, gain = band_gains(means, step)
    lines = find_lines(*_relative_power(power, cv2.resize(1 / bands, size)), values.shape, repeats)
    _apply(
        spectrum, power, cv2.resize(gain, size), *(kept.astype(np.float32) for kept in lines.kept)
    )
    whitened = plane_of(spectrum)[:rows, :columns]
    return Whitened(np.ascontiguousarray(whitened), lines.scores)


def band_gains(means: np.ndarray, step: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """From the coarse bands' mean power: that power smoothed, and a gain that keeps its total."""
    bands = cv2.blur(means, (3, 3)) + np.float32(1e-12)
    gain = bands**WHITENING * band_weights(step)
    return bands, gain * np.sqrt(bands.sum() / (bands * gain * gain).sum())


def find_lines(
    down: np.ndarray, across: np.ndarray, shape: Sequence[int], repeats: Sequence[float] = (1, 1)
) -> Lines:
    """From the mean relative power of the spectrum's rows and columns, for a plane's `shape`."""
    # A real plane's spectrum is symmetric, so each row also holds the other half of its opposite.
    down = _line_scores((down + np.roll(down[::-1], 1)) / 2, shape[1])
    across = _line_scores(across, shape[0])
    frequencies = np.abs(np.fft.fftfreq(len(down), 1 / len(down))), np.arange(len(across))
    kept = []
    for scores, frequency, spacing in zip((down, across), frequencies, repeats, strict=True):
        if spacing >= max(*repeats, FEWEST_REPEATS_TO_CLEAR):
            # A tile that is stronger in some places leaves shoulders beside its lines.
            beside = np.abs((frequency + spacing / 2) % spacing - spacing / 2) < SHOULDER
            scores = np.where(beside, np.inf, scores)
        elif FEW_REPEATS[0] < spacing < FEW_REPEATS[1]:
            # Its removal left dips so close together that what lies between looks like lines.
            scores = np.zeros_like(scores)
        kept.append((scores < LINE) & (frequency > 0))
    kept[1][-1] = False
    return Lines((down[: len(down) // 2 + 1], across), (kept[0], kept[1]))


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
def _power(spectrum: np.ndarray) -> np.ndarray:
    """The outer columns are cleared anyway, and get their neighbours' power."""
    power = np.empty((len(spectrum), spectrum.shape[1] // 2 + 1), np.float32)
    for y in range(len(power)):
        row, out = spectrum[y, 1:], power[y, 1:]
        for x in range(len(out) - 1):
            out[x] = row[2 * x] * row[2 * x] + row[2 * x + 1] * row[2 * x + 1]
        power[y, 0], power[y, -1] = power[y, 1], power[y, -2]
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
    spectrum: np.ndarray, power: np.ndarray, gain: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> None:
    inner = columns[1:-1]
    for y in range(len(power)):
        row, powers, gains, kept = spectrum[y, 1:], power[y, 1:], gain[y, 1:], rows[y]
        for x in range(len(inner)):
            factor = gains[x] * inner[x] * kept * np.float32(powers[x] < np.float32(PEAK))
            row[2 * x] *= factor
            row[2 * x + 1] *= factor
        spectrum[y, 0] = spectrum[y, -1] = 0
