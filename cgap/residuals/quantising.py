"""Planes of 2 or 4 bits a value, with one scale for each block."""

from functools import cache
from math import erf
from typing import NamedTuple

import numpy as np

from cgap.compiled import kernel
from cgap.residuals.grid import BLOCK, block_means

# The best uniform step for a unit Gaussian, by bits per value.
STEPS = {2: 0.996, 4: 0.335}
# Levels are whole numbers, and this one stands for a block's standard deviation.
UNIT_LEVEL = 32
# A block's scale takes one byte, on a logarithmic scale; 0 is a blank block.
CODES_PER_OCTAVE, UNIT_CODE = 12, 216
SCALES = (2.0 ** ((np.arange(256) - UNIT_CODE) / CODES_PER_OCTAVE)).astype(np.float32)
SCALES[0] = 0


class Levels(NamedTuple):
    """A plane in a quarter of its memory, which is exact enough to search with."""

    levels: np.ndarray  # int8
    deviations: np.ndarray  # of each block, float32

    @classmethod
    def of(cls, values: np.ndarray) -> "Levels":
        deviations = block_deviations(values)
        steps = _steps(values, deviations, 1 / UNIT_LEVEL, 256)
        return cls((steps ^ 128).view(np.int8), deviations)

    def values(self) -> np.ndarray:
        return _scaled(self.levels, self.deviations * np.float32(1 / UNIT_LEVEL))

    @property
    def nbytes(self) -> int:
        return self.levels.nbytes


class Quantised(NamedTuple):
    packed: np.ndarray  # the first value in a byte's lowest bits
    scales: np.ndarray  # for each block, the code of its standard deviation

    @classmethod
    def of(cls, values: np.ndarray, bits: int) -> "Quantised":
        deviations = block_deviations(values)
        steps = _steps(values, deviations, STEPS[bits], 1 << bits).view(f"<u{8 // bits}")
        packed = steps.copy()
        for place in range(1, 8 // bits):
            packed |= steps >> (place * (8 - bits))
        return cls(packed.astype(np.uint8), scale_codes(deviations))

    @property
    def bits(self) -> int:
        return self.packed.size * 8 // (self.scales.size * BLOCK**2)

    def levels(self) -> Levels:
        packed = self.packed.reshape(-1)
        packed.flags.writeable = False  # as when it is stored, so that the kernel compiles once
        words = _look_up(packed, _words(self.bits)).reshape(len(self.packed), -1)
        return Levels(words.view(np.int8), SCALES.take(self.scales))


def block_deviations(values: np.ndarray) -> np.ndarray:
    return np.sqrt(block_means(np.square(values)))


def scale_codes(scales: np.ndarray) -> np.ndarray:
    return (np.log2(scales + 1e-20) * CODES_PER_OCTAVE + UNIT_CODE + 0.5).clip(0, 255).astype("u1")


@cache
def _words(bits: int) -> np.ndarray:
    """For each byte, its levels: the mean of a Gaussian over each step, scaled to unit power."""
    edges = np.array([*np.arange(1 << (bits - 1)) * STEPS[bits], np.inf])
    chances = np.diff([erf(edge / np.sqrt(2)) / 2 for edge in edges])
    means = -np.diff(np.exp(-(edges**2) / 2)) / chances
    means *= UNIT_LEVEL / np.sqrt(2 * chances @ means**2)
    levels = np.concatenate([-means[::-1], means]).round().astype(np.int8)
    steps = np.arange(256)[:, None] >> np.arange(0, 8, bits) & (1 << bits) - 1
    return levels[steps].view(f"<u{8 // bits}").ravel()


@kernel
def _look_up(packed: np.ndarray, words: np.ndarray) -> np.ndarray:
    result = np.empty(len(packed), words.dtype)
    for n in range(len(packed)):
        result[n] = words[packed[n]]
    return result


@kernel
def _steps(values: np.ndarray, deviations: np.ndarray, step: float, count: int) -> np.ndarray:
    steps = np.empty(values.shape, np.uint8)
    middle, top = np.float32(count / 2), np.float32(count - 1)
    for band in range(len(deviations)):
        units = np.repeat((1 / (deviations[band] * step + 1e-20)).astype(np.float32), BLOCK)
        for y in range(band * BLOCK, (band + 1) * BLOCK):
            row, out = values[y], steps[y]
            for x in range(len(row)):
                out[x] = np.int32(min(max(row[x] * units[x] + middle, np.float32(0)), top))
    return steps


@kernel
def _scaled(levels: np.ndarray, scales: np.ndarray) -> np.ndarray:
    values = np.empty(levels.shape, np.float32)
    for band in range(len(scales)):
        units = np.repeat(scales[band], BLOCK)
        for y in range(band * BLOCK, (band + 1) * BLOCK):
            row, out = levels[y], values[y]
            for x in range(len(row)):
                out[x] = np.float32(row[x]) * units[x]
    return values
