"""A residual that may leave a case, because nothing of its picture can be seen in it."""

import hashlib
from bisect import bisect
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import scipy.fft

from cgap.residuals.grid import BLOCK, block_means
from cgap.residuals.quantising import SCALES, Quantised
from cgap.residuals.residual import Residual

# Down and across a photo of any size. Which of so few tiles are kept shows no picture.
TILES = 6, 8
PLAINEST_SHARE = 0.4
# Noise alone makes some detail, so a block is held against the photo's plain ones.
PLAIN_QUANTILE, MORE_DETAIL, MOST_DETAIL = 0.15, 0.2, 0.45
# Comparing residuals tells a decoy from a photo's own noise, so a tile may not be mostly decoy.
MOST_SHOWN = 0.4
# The filter spreads an edge this many values beyond its own block.
EDGE_REACH = 5
# Relative to random noise of the same spectrum. Strokes run one way, and noise does not.
MOST_COHERENCE = 1.12
STROKE_SIGMA, STROKE_NEIGHBOURHOOD = 1.2, 3.0
# Where more of the plainest tiles hold strokes, the others passed by chance.
MOST_STROKED = 0.8
# In cycles a value. Outlines too faint to be found lie mostly below the first.
OUTLINE_FREQUENCIES = 0.12, 0.18
LEVELLING_SIDE = 5
SPECTRUM_BANDS = 16, 32


def concealed(residual: Residual, predict: Callable[[Residual], np.ndarray]) -> Residual:
    """Noise of one strength in the photo's plainest tiles, and nothing in the others.

    The sketch and the layout go, and so do the block weights, which follow the brightness.
    `predict` gives each block's signal, and says of the result what it still holds.
    """
    seed = hashlib.sha256(residual.to_bytes()).digest()
    random = np.random.default_rng(list(seed))
    tiles = tile_numbers(residual.scales.shape)
    values = residual.quantised.levels().levels.astype(np.float32)
    shown = _shown(residual)
    reach = np.ones((2 * EDGE_REACH + 1,) * 2, np.uint8)
    own = cv2.dilate(_by_value(shown).view(np.uint8), reach) == 0
    kept = _plainest(shown, tiles)[tiles]
    stroked = kept & _has_strokes(values, kept & ~shown, tiles, random)[tiles]
    kept &= ~stroked & (stroked.sum() <= MOST_STROKED * kept.sum())
    own &= _by_value(kept)
    blank = replace(
        residual,
        packed=np.zeros_like(residual.packed),
        scales=np.zeros_like(residual.scales),
        sketch_bits=np.zeros_like(residual.sketch_bits),
        focus_bits=np.zeros_like(residual.focus_bits),
        layout_bits=random.integers(256, size=residual.layout_bits.shape, dtype=np.uint8),
    )
    if not own.any():
        return blank
    values = _without_outlines(values * own)
    decoy = _like(values, random) * values[own].std()
    mixed = np.where(own, values, decoy)
    mixed /= np.sqrt(cv2.blur(mixed * mixed, (LEVELLING_SIDE,) * 2) + 1e-9)
    packed = Quantised.of(mixed * _by_value(kept), residual.bits).packed

    def scaled(code: int) -> Residual:
        return replace(blank, packed=packed, scales=kept * np.uint8(code))

    def clarity(one: Residual) -> np.ndarray:
        return predict(one) / (SCALES.take(one.scales) + 1e-20)

    held = _by_value(clarity(residual))[own].sum() / BLOCK**2
    return scaled(bisect(range(1, 256), held, key=lambda code: clarity(scaled(code)).sum()))


def tile_numbers(shape: tuple[int, ...]) -> np.ndarray:
    """For each block of a grid with so many blocks, the tile in which it lies."""
    down, across = (np.arange(n) * tiles // n for n, tiles in zip(shape, TILES, strict=True))
    return down[:, None] * TILES[1] + across


def _shown(residual: Residual) -> np.ndarray:
    """The blocks that show an edge or a texture, in focus or not, or that hold no noise."""
    detail = residual.detail()
    most = min(np.quantile(detail, PLAIN_QUANTILE) + MORE_DETAIL, MOST_DETAIL)
    return (residual.focus() > 0) | (detail > most) | (residual.scales == 0)


def _plainest(shown: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    shares = _tile_sums(shown, tiles) / np.maximum(_tile_sums(np.ones(tiles.shape), tiles), 1)
    return shares <= min(np.quantile(shares, PLAINEST_SHARE), MOST_SHOWN)


def _has_strokes(
    values: np.ndarray, plain: np.ndarray, tiles: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Finds print that is faint, or fills the frame, so that no block stands out as sharp."""
    most = MOST_COHERENCE * _coherence(_like(values * _by_value(plain), random)).mean()
    return _tile_sums((_coherence(values) - most) * plain, tiles) > 0


def _coherence(values: np.ndarray) -> np.ndarray:
    """For each block, how far neighbouring gradients share a direction, from 0 to 1."""
    smooth = cv2.GaussianBlur(values, (0, 0), STROKE_SIGMA)
    x, y = cv2.Scharr(smooth, -1, 1, 0), cv2.Scharr(smooth, -1, 0, 1)
    straight, diagonal, total = (
        cv2.GaussianBlur(part, (0, 0), STROKE_NEIGHBOURHOOD)
        for part in (x * x - y * y, 2 * x * y, x * x + y * y)
    )
    return block_means((straight**2 + diagonal**2) / (total**2 + 1e-9))


def _without_outlines(values: np.ndarray) -> np.ndarray:
    rows, columns = values.shape
    frequency = np.hypot(scipy.fft.fftfreq(rows)[:, None], scipy.fft.rfftfreq(columns))
    gain = np.interp(frequency, OUTLINE_FREQUENCIES, (0, 1)).astype(np.float32)
    return scipy.fft.irfft2(scipy.fft.rfft2(values) * gain, values.shape)


def _like(noise: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Random values of unit power, with the coarse spectrum of `noise`."""
    power = np.square(np.abs(scipy.fft.rfft2(noise)))
    bands = cv2.resize(power, SPECTRUM_BANDS, interpolation=cv2.INTER_AREA)
    white = scipy.fft.rfft2(random.standard_normal(noise.shape, np.float32))
    shaped = scipy.fft.irfft2(white * np.sqrt(cv2.resize(bands, power.shape[::-1])), noise.shape)
    return shaped / (shaped.std() + 1e-9)


def _tile_sums(blocks: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    return np.bincount(tiles.ravel(), blocks.ravel(), np.prod(TILES))


def _by_value(blocks: np.ndarray) -> np.ndarray:
    return blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)
