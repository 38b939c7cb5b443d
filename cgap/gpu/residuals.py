"""The per-pixel steps of `cgap.residuals`, for a batch of windows of one size.

Filters are sums of shifted views, as a convolution would run in reduced precision on a GPU.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from cgap.gpu.transfer import to_host, wait_for
from cgap.residuals.cells import CELL, cell_order
from cgap.residuals.code import SCALE_CODES_PER_OCTAVE, UNIT_SCALE_CODE
from cgap.residuals.levels import STEPS
from cgap.residuals.noise import BLACK_OFFSET, FLAT_VARIANCE, GAIN, SHOULDER, VARIANCE_FLOOR
from cgap.residuals.periodic import Period, find_period
from cgap.residuals.residual import (
    SPECTRUM_BANDS,
    WHITENING,
    apply_gain,
    interpolate_across,
    model_periods,
)

BLUR = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)
LOCAL_MEAN = (1 / 7,) * 7


class Noise(NamedTuple):
    """Each is (photos, side, side) float32."""

    detail: Tensor
    variance: Tensor
    weight: Tensor


def split_noise(luma: Tensor) -> Noise:
    values = luma.float()
    level = _filter(values, BLUR)
    detail = values - level
    variance = _filter(detail * detail, LOCAL_MEAN)
    headroom = 255 - level
    gain = (
        float(GAIN) * headroom / (headroom + float(SHOULDER)) * (level + float(BLACK_OFFSET)).sqrt()
    )
    spread = (variance + float(FLAT_VARIANCE)) * (variance + float(VARIANCE_FLOOR))
    return Noise(detail, variance, gain * variance / spread)


def noise_residual(noise: Noise) -> tuple[Tensor, Tensor]:
    """The residuals and their coarse power spectra. Uses up `noise.detail`."""
    detail, weight = noise.detail, noise.weight
    side = detail.shape[1]
    for period in model_periods(side):
        _remove_repeats(detail, weight, period)
    residual = detail * weight
    spectrum = torch.fft.rfft2(residual)
    for photo, found in enumerate(_find_periods(residual, _power(spectrum))):
        if found:
            _remove_repeats(detail[photo, None], weight[photo, None], found)
            spectrum[photo] = torch.fft.rfft2(detail[photo] * weight[photo])
    width = side // SPECTRUM_BANDS
    power = _power(spectrum)[..., :-1].reshape(len(detail), SPECTRUM_BANDS, width, -1, width)
    bands = power.mean((2, 4)) + 1e-12
    gain = bands**WHITENING
    gain *= (bands.sum((1, 2)) / (bands * gain * gain).sum((1, 2))).sqrt()[:, None, None]
    down, across = _interpolation(side, detail.device)
    return torch.fft.irfft2(spectrum * (down @ gain @ across)), bands


def quantise(residual: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Scales, (photos, cells, 4, 1), and steps, (photos, cells, 4, 256), both uint8."""
    values = residual.flatten(1)[:, _cell_order(residual.shape[1], residual.device)]
    deviation = ((values.square().sum(-1, keepdim=True) + 1e-20) / values.shape[-1]).sqrt()
    scales = deviation.log2() * SCALE_CODES_PER_OCTAVE + UNIT_SCALE_CODE + 0.5
    steps = values / (deviation * STEPS[bits]) + (1 << bits) / 2
    return scales.clamp(0, 255).byte(), steps.clamp(0, (1 << bits) - 1).byte()


def _filter(maps: Tensor, taps: Sequence[float]) -> Tensor:
    side = maps.shape[1]
    maps = pad(maps, (len(taps) // 2,) * 4, mode="reflect")
    for axis in (1, 2):
        total = maps.narrow(axis, 0, side) * taps[0]
        for shift in range(1, len(taps)):
            total.add_(maps.narrow(axis, shift, side), alpha=taps[shift])
        maps = total
    return maps


def _tile_sums(values: Tensor, weight: Tensor, period: Period) -> Tensor:
    photos, side, _ = values.shape
    rows, columns = period
    both = pad(torch.stack([values * weight, weight]), (0, -side % columns, 0, -side % rows))
    return both.reshape(2, photos, -(-side // rows), rows, -1, columns).sum((2, 4))


def _find_periods(residual: Tensor, power: Tensor) -> list[Period | None]:
    """A dry run orders every fold, so that the batch waits for the device once, not per fold."""
    rows, columns = to_host(power.sum(2), wait=False), to_host(power.sum(1))
    folds: list[dict[Period, np.ndarray]] = [{} for _ in rows]

    def order(photo: int, period: Period) -> np.ndarray:
        values = residual[photo, None]
        folds[photo][period] = to_host(_tile_sums(values, values, period)[:, 0], wait=False)
        return np.zeros((2, 1, 1), np.float32)

    for photo in range(len(folds)):
        find_period(rows[photo], columns[photo], partial(order, photo))
    wait_for(residual.device)
    return [find_period(rows[n], columns[n], fold.__getitem__) for n, fold in enumerate(folds)]


def _remove_repeats(detail: Tensor, weight: Tensor, period: Period) -> None:
    side = detail.shape[1]
    weighted, total = _tile_sums(detail, weight, period)
    repeats = (-(-side // length) for length in period)
    detail -= (weighted / (total + 1e-9)).repeat(1, *repeats)[:, :side, :side]


def _power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()


@cache
def _interpolation(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The CPU's interpolation of band gains is linear, so unit gains give it as two matrices."""
    down = np.ones((side, SPECTRUM_BANDS), np.float32)
    apply_gain(down, np.eye(SPECTRUM_BANDS, dtype=np.float32))
    across = interpolate_across(np.eye(SPECTRUM_BANDS // 2, dtype=np.float32), side)[:, ::2]
    return torch.tensor(down, device=device), torch.tensor(across, device=device)


@cache
def _cell_order(side: int, device: torch.device) -> Tensor:
    return torch.tensor(cell_order(side // CELL, CELL).astype(np.int64), device=device)
