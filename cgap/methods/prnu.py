"""The classic sensor noise (PRNU) pipeline: wavelet residuals and maximum-likelihood fingerprints.

It follows the method of Lukas, Chen, Fridrich and Goljan. It is the baseline, and slow.
"""

from collections.abc import Iterable

import numpy as np
import pywt
from numpy.typing import NDArray
from scipy import fft, ndimage

from cgap.errors import CgapError
from cgap.methods.inputs import check_rgb

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_WAVELET = "db4"
_LEVELS = 4
_WINDOW_SIDES = (3, 5, 7, 9)
_MIN_SIDE = 16
# Clipped pixels carry no sensor noise, yet their brightness would give them the most weight.
_SATURATED = 250


def intensity(photo: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return the (H, W) luma, in grey levels, of a (H, W, 3) uint8 RGB photo."""
    check_rgb(photo)
    return photo @ _LUMA


def noise_residual(photo: NDArray[np.uint8], *, sigma: float = 3.0) -> NDArray[np.float32]:
    """Return the (H, W) noise, in grey levels, of a (H, W, 3) uint8 RGB photo.

    `sigma` is the standard deviation of the noise, in grey levels, that the filter assumes.
    """
    check_rgb(photo, min_side=_MIN_SIDE)
    if not sigma > 0:
        raise CgapError(f"sigma must be positive, got {sigma}")
    # Without its mean a flat colour is exactly zero, not rounding errors that correlate.
    colours = (photo - photo.mean(axis=(0, 1))).astype(np.float32)
    noise = np.stack([_wavelet_noise(colours[..., c], sigma**2) for c in range(3)], axis=-1)
    return _suppress_shared_patterns(noise @ _LUMA)


def estimate_fingerprint(
    residuals: Iterable[NDArray[np.floating]], intensities: Iterable[NDArray[np.floating]]
) -> NDArray[np.float32]:
    """Return the (H, W) relative pixel gains of one camera: sum(W I) / sum(I^2), then cleaned.

    The arguments hold the `noise_residual` W and the `intensity` I of each photo, all (H, W).
    """
    residuals, intensities = list(residuals), list(intensities)
    shapes = {plane.shape for plane in residuals + intensities}
    if len(residuals) != len(intensities) or len(shapes) != 1:
        raise CgapError("a fingerprint needs residuals and intensities, in pairs of one size")
    shape = shapes.pop()
    # Starting the energy at 1 keeps pixels that are black or clipped in every photo at zero.
    weighted, energy = np.zeros(shape), np.ones(shape)
    for residual, luma in zip(residuals, intensities, strict=True):
        weight = np.where(luma < _SATURATED, luma, 0.0)
        weighted += residual * weight
        energy += weight**2
    return _suppress_shared_patterns((weighted / energy).astype(np.float32))


def _wavelet_noise(
    plane: NDArray[np.float32], variance: float, levels: int = _LEVELS
) -> NDArray[np.float32]:
    """Return what a Wiener filter on the finest `levels` wavelet levels removes from `plane`."""
    if levels == 0:
        return np.zeros_like(plane)
    coarse, details = pywt.dwt2(plane, _WAVELET)
    noise = tuple(band * _noise_share(band**2, variance) for band in details)
    rebuilt = pywt.idwt2((_wavelet_noise(coarse, variance, levels - 1), noise), _WAVELET)
    return rebuilt[: plane.shape[0], : plane.shape[1]]


def _noise_share(
    energy: NDArray[np.float32], variance: float, *, mode: str = "reflect"
) -> NDArray[np.float32]:
    """Return the Wiener gain for white noise, taking the calmest window as the local energy."""
    windows = [ndimage.uniform_filter(energy, side, mode=mode) for side in _WINDOW_SIDES]
    return variance / np.maximum(np.minimum.reduce(windows), variance)


def _suppress_shared_patterns(noise: NDArray[np.float32]) -> NDArray[np.float32]:
    """Remove what cameras have in common: row and column offsets, then spectral peaks."""
    noise = noise.copy()
    for row, column in np.ndindex(2, 2):
        lattice = noise[row::2, column::2]
        lattice -= lattice.mean(axis=0)
        lattice -= lattice.mean(axis=1, keepdims=True)
    variance = float(noise.var())
    if variance == 0:
        return noise
    spectrum = fft.fft2(noise, norm="ortho")
    spectrum *= _noise_share(np.abs(spectrum) ** 2, variance, mode="wrap")
    return fft.ifft2(spectrum, norm="ortho").real.astype(np.float32)
