"""The per-pixel steps of `cgap.residuals`, in PyTorch.

A GPU may round float32 convolutions and matrix products to 10 bits (TF32). So filters are sums of
shifted views, and the small matrix products are in float64.
"""

import threading

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, fold, interpolate, pad

from cgap.residuals import filter as spectral
from cgap.residuals import spectrum
from cgap.residuals.content import check_noise
from cgap.residuals.filter import HOP, SIDE, Filtered
from cgap.residuals.grid import BLOCK
from cgap.residuals.resampling import Axis, taps
from cgap.residuals.residual import Residual, frame_of, grid_axes
from cgap.residuals.spectrum import BANDS, Whitened

# One photo at a time bounds the device's memory, however many threads extract.
_LOCK = threading.Lock()


def extract(luma: np.ndarray, *, device: str) -> Residual:
    """What `Residual.of` gives, up to rounding."""
    frame, turn = frame_of(luma)
    check_noise(luma)
    with _LOCK:
        pixels = torch.tensor(luma, device=device)
        grid = resample(pixels, *grid_axes(luma.shape, frame, turn)).rot90(-turn)
        values, noise = local_spectral_filter(grid)
        whitened = whiten(values, frame.step)
        plane, filtered = _on_host(grid), Filtered(_on_host(values), _on_host(noise))
        del pixels, grid, values, noise
    return Residual.assemble(luma, plane, filtered, whitened)


def resample(pixels: Tensor, down: Axis, across: Axis) -> Tensor:
    """Float32. The axes lie inside the source."""
    if down.is_a_cut and across.is_a_cut:
        top, left = round(down.start), round(across.start)
        return pixels[top : top + down.length, left : left + across.length].float()
    return _resample_rows(_resample_rows(pixels, down).T.contiguous(), across).T


def local_spectral_filter(plane: Tensor) -> tuple[Tensor, Tensor]:
    """The fields of `Filtered`."""
    level = _blurred(plane)
    detail = pad((plane - level).double(), (HOP,) * 4)
    coefficients = _both_ways(spectral.ANALYSIS, detail.unfold(0, SIDE, HOP).unfold(1, SIDE, HOP))
    passed = 1 / (_both_ways(spectral.SMOOTHING, coefficients.square()) + spectral.POWER_FLOOR)
    windows = _both_ways(spectral.SYNTHESIS, coefficients * passed).reshape(-1, SIDE**2)
    values = fold(windows.T, plane.shape, SIDE, padding=HOP, stride=HOP)[0].float()
    gain = _beside(plane, spectral.GAIN)[level.abs().round().clamp(max=255).long()]
    mean_passed = avg_pool2d(passed[None, :-1, :-1].mean((3, 4)), BLOCK // HOP)[0]
    return values * gain, (1 / mean_passed - spectral.POWER_FLOOR).clamp(min=0).float()


def whiten(values: Tensor, step: tuple[float, float]) -> Whitened:
    """Bands and lines are few, and are weighed on the CPU."""
    rows, columns = values.shape
    frequencies = torch.fft.rfft2(values, spectrum.quick_shape(values.shape))
    power = frequencies.real.square() + frequencies.imag.square()
    power[:, 0], power[:, -1] = power[:, 1], power[:, -2]
    bands, gain = spectrum.band_gains(_on_host(_band_means(power[:, :-1])), step)
    power *= _spread_over(power, 1 / bands)
    capped = power.clamp(max=spectrum.PEAK)
    lines = spectrum.find_lines(_on_host(capped.mean(1)), _on_host(capped.mean(0)), values.shape)
    kept = _beside(power, lines.kept[0])[:, None] & _beside(power, lines.kept[1])
    frequencies *= _spread_over(power, gain) * (kept & (power < spectrum.PEAK))
    return Whitened(_on_host(torch.fft.irfft2(frequencies)[:rows, :columns]), lines.scores)


def _resample_rows(pixels: Tensor, axis: Axis) -> Tensor:
    """One tap at a time, so that a large frame is never held in floating point."""
    starts, weights = taps(axis, len(pixels))
    first = _beside(pixels, starts.astype(np.int64))
    total = pixels.new_zeros((axis.length, pixels.shape[1]), dtype=torch.float32)
    for tap, weight in enumerate(_beside(pixels, weights).T):
        total.addcmul_(pixels[tap:].index_select(0, first), weight[:, None])
    return total


def _blurred(plane: Tensor) -> Tensor:
    weights = cv2.getGaussianKernel(spectral.BLUR_TAPS, spectral.BLUR_SIGMA).ravel().tolist()
    level = pad(plane[None], (len(weights) // 2,) * 4, mode="reflect")[0]
    for axis, length in enumerate(plane.shape):
        total = level.narrow(axis, 0, length) * weights[0]
        for shift in range(1, len(weights)):
            total.add_(level.narrow(axis, shift, length), alpha=weights[shift])
        level = total
    return level


def _both_ways(matrix: np.ndarray, windows: Tensor) -> Tensor:
    """`matrix @ window @ matrix.T` for each window, as two long products."""
    right = _beside(windows, matrix.T).double()
    return ((windows @ right).mT @ right).mT


def _band_means(power: Tensor) -> Tensor:
    down, across = map(_shares, (BANDS, BANDS // 2), power.shape)
    return (_beside(power, down) @ power.double() @ _beside(power, across).T).float()


def _shares(bands: int, length: int) -> np.ndarray:
    """(bands, length): each value's weight in a band's mean. Bands may end inside a value."""
    covered = (np.linspace(0, length, bands + 1)[:, None] - np.arange(length)).clip(0, 1)
    return np.diff(covered, axis=0) * (bands / length)


def _spread_over(power: Tensor, bands: np.ndarray) -> Tensor:
    return interpolate(_beside(power, bands)[None, None], power.shape, mode="bilinear")[0, 0]


def _beside(tensor: Tensor, array: np.ndarray) -> Tensor:
    return torch.tensor(array, device=tensor.device)


def _on_host(tensor: Tensor) -> np.ndarray:
    return tensor.contiguous().cpu().numpy()
