"""Similarity of two noise patterns: normalised cross-correlation and peak to correlation energy."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from cgap.errors import CgapError

_PEAK_RADIUS = 5


def unit_vectors(patterns: NDArray[np.floating]) -> NDArray[np.float32]:
    """Turn (n, H, W) patterns into (n, H * W) rows whose dot products are their NCC.

    A constant pattern becomes zeros, so it correlates with nothing.
    """
    if patterns.ndim != 3:
        raise CgapError(f"expected (n, H, W) patterns, got shape {patterns.shape}")
    count, height, width = patterns.shape
    rows = patterns.reshape(count, height * width).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True, dtype=np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    return rows


def zero_shift_pce(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    """Return the PCE of two aligned (H, W) patterns, with the sign of their correlation.

    It is their squared correlation over the mean square at circular shifts outside the 11x11 peak.
    """
    if first.shape != second.shape or min(first.shape) <= 2 * _PEAK_RADIUS + 1:
        raise CgapError(
            f"PCE needs patterns of one size, over 11 px a side: {first.shape}, {second.shape}"
        )
    spectra = fft.rfft2(unit_vectors(np.stack([first, second])).reshape(2, *first.shape))
    correlations = fft.irfft2(spectra[0] * spectra[1].conj(), first.shape)
    near = np.arange(-_PEAK_RADIUS, _PEAK_RADIUS + 1)
    is_far = np.ones(first.shape, bool)
    is_far[np.ix_(near, near)] = False
    peak, energy = float(correlations[0, 0]), float(np.mean(correlations[is_far] ** 2))
    return peak * abs(peak) / energy if energy > 0 else 0.0
