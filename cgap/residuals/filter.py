"""The local spectral filter, which separates sensor noise from the scene.

Each coefficient of a small windowed DCT is divided by the power around it, so every place and
frequency counts as far as the scene leaves it quiet. That is the matched filter for a faint white
pattern. The PRNU grows with brightness (Chen et al., 2008), and so does the weight.
"""

from typing import NamedTuple

import cv2
import numpy as np
import scipy.fft

from cgap.compiled import inlined, kernel
from cgap.residuals.grid import BLOCK, block_means

SIDE, HOP = 8, 4
BLUR_SIGMA, BLUR_TAPS = 2.0, 11
# In grey levels squared. Below it, rounding and compression have taken the PRNU with the noise.
POWER_FLOOR = 2.0
BLACK_OFFSET, SHOULDER, BRIGHTNESS_POWER = 10, 25, 0.5

_WINDOW = np.sqrt(2) * np.sin(np.pi * (np.arange(SIDE) + 0.5) / SIDE)
ANALYSIS = (scipy.fft.dct(np.eye(SIDE), norm="ortho", axis=0) * _WINDOW).astype(np.float32)
SYNTHESIS = np.ascontiguousarray(ANALYSIS.T / 2)
_NEIGHBOURS = np.eye(SIDE) + np.eye(SIDE, k=1) + np.eye(SIDE, k=-1)
SMOOTHING = (_NEIGHBOURS / _NEIGHBOURS.sum(axis=1, keepdims=True)).astype(np.float32)
_LEVELS = np.arange(256)
# By grey level, and about 1 at mid grey. It fades where the tone curve flattens and clips.
GAIN = (
    ((_LEVELS + BLACK_OFFSET) / 110) ** BRIGHTNESS_POWER
    * (255 - _LEVELS)
    / (255 + SHOULDER - _LEVELS)
).astype(np.float32)


class Filtered(NamedTuple):
    values: np.ndarray  # float32, like the plane
    noise: np.ndarray  # for each block, its power where the scene leaves it quiet


def local_spectral_filter(plane: np.ndarray) -> Filtered:
    """`plane` is float32 luma, whose sides are whole blocks."""
    level = cv2.GaussianBlur(plane, (BLUR_TAPS, BLUR_TAPS), BLUR_SIGMA)
    gain = cv2.LUT(cv2.convertScaleAbs(level), GAIN)
    values, passed = _filter(plane, level, gain, np.float32(POWER_FLOOR))
    return Filtered(values, np.maximum(1 / block_means(passed, BLOCK // HOP) - POWER_FLOOR, 0))


@kernel
def _filter(
    plane: np.ndarray, level: np.ndarray, gain: np.ndarray, floor: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """Also returns each window's mean of one over its power.

    A row is held as four runs, one for each column's place within a hop, so that every step works
    on all the windows of a strip at once.
    """
    height, width = plane.shape
    hops = width // HOP
    run = (hops + 2 + 15) // 16 * 16
    length = SIDE * run
    values, passed = np.empty_like(plane), np.zeros((height // HOP, hops), np.float32)
    narrow = np.zeros((3, SIDE, HOP * run + 16), np.float32)
    wide = np.zeros((3, SIDE, length + 16), np.float32)
    rows, sums, halves = narrow[0], narrow[1], narrow[2]
    spectra, power, spare = wide[0], wide[1], wide[2]
    for strip in range(height // HOP + 1):
        for y in range(HOP):
            _copy(rows[HOP + y], rows[y])
            if strip * HOP < height:
                source, blur, row = plane[strip * HOP + y], level[strip * HOP + y], rows[HOP + y]
                a, b, c, d = row[1:], row[run + 1 :], row[2 * run + 1 :], row[3 * run + 1 :]
                for x in range(hops):
                    a[x] = source[4 * x] - blur[4 * x]
                    b[x] = source[4 * x + 1] - blur[4 * x + 1]
                    c[x] = source[4 * x + 2] - blur[4 * x + 2]
                    d[x] = source[4 * x + 3] - blur[4 * x + 3]
            else:
                rows[HOP + y] = 0
        _mix_down(ANALYSIS, rows, halves)
        for v in range(SIDE):
            _mix_across(ANALYSIS, halves[v], 1, spectra[v], run)
            coefficients, squares = spectra[v], power[v]
            for x in range(length):
                squares[x] = coefficients[x] * coefficients[x]
            _mix_across(SMOOTHING, squares, HOP * run, spare[v], run)
        _mix_down(SMOOTHING, spare, power)
        inverses = passed[min(strip, len(passed) - 1)]
        share = np.float32((strip < len(passed)) / SIDE**2)
        for v in range(SIDE):
            for u in range(SIDE):
                coefficients, squares = spectra[v, u * run :], power[v, u * run :]
                for x in range(run):
                    squares[x] = np.float32(1) / (squares[x] + floor)
                    coefficients[x] *= squares[x]
                for x in range(hops):
                    inverses[x] += share * squares[x]
            _mix_across(SYNTHESIS, spectra[v], HOP * run, spare[v], run)
            # A hop is the second half of one window and the first half of the next.
            out, first, second = halves[v], spare[v, 1:], spare[v, HOP * run :]
            for x in range(HOP * run):
                out[x] = first[x] + second[x]
        _mix_down(SYNTHESIS, halves, spare)
        for y in range(HOP):
            if strip:
                row, earlier = spare[y], sums[y]
                for x in range(HOP * run):
                    row[x] += earlier[x]
                out, weight = values[(strip - 1) * HOP + y], gain[(strip - 1) * HOP + y]
                a, b, c, d = row, row[run:], row[2 * run :], row[3 * run :]
                for x in range(hops):
                    out[4 * x] = a[x] * weight[4 * x]
                    out[4 * x + 1] = b[x] * weight[4 * x + 1]
                    out[4 * x + 2] = c[x] * weight[4 * x + 2]
                    out[4 * x + 3] = d[x] * weight[4 * x + 3]
            _copy(spare[HOP + y], sums[y])
    return values, passed


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for x in range(len(target)):
        target[x] = source[x]


@kernel
def _mix_down(matrix: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    eight = source[0], source[1], source[2], source[3], source[4], source[5], source[6], source[7]
    for row in range(SIDE):
        _weighted_sum(matrix[row], eight, target[row, : source.shape[1]])


@kernel
def _mix_across(
    matrix: np.ndarray, source: np.ndarray, half: int, target: np.ndarray, run: int
) -> None:
    """The second four runs of `source` start at `half`."""
    a, b = source, source[half:]
    eight = a, a[run:], a[2 * run :], a[3 * run :], b, b[run:], b[2 * run :], b[3 * run :]
    for row in range(SIDE):
        _weighted_sum(matrix[row], eight, target[row * run : (row + 1) * run])


@inlined
def _weighted_sum(weights: np.ndarray, eight: tuple[np.ndarray, ...], out: np.ndarray) -> None:
    a, b, c, d, e, f, g, h = eight
    p, q, r, s = weights[0], weights[1], weights[2], weights[3]
    t, u, v, w = weights[4], weights[5], weights[6], weights[7]
    for x in range(len(out)):
        out[x] = (
            p * a[x] + q * b[x] + r * c[x] + s * d[x] + t * e[x] + u * f[x] + v * g[x] + w * h[x]
        )
