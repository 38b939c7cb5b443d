"""Quantised residuals, packed into bytes, and the arithmetic that works on them as they are.

`levels` are shaped (cells, 4, bytes), with the first value in a byte's highest bits.
"""

from functools import cache
from math import erf

import numpy as np

from cgap.compiled import inlined, kernel
from cgap.residuals.cells import CELL_PIXELS, TURNS

# The best uniform step for a unit Gaussian, by bits per value.
STEPS = {1: 1.596, 2: 0.996, 4: 0.335}

Gains = tuple[np.float32, np.float32]


@cache
def gains(bits: int) -> Gains:
    """A level decodes to its distance from the middle times a gain: inner levels, then outermost.

    That gives the mean of a Gaussian over the level's step. Only with 2 bits does the second gain
    matter enough to be used.
    """
    half = 1 << (bits - 1)
    edges = np.array([*np.arange(half) * STEPS[bits], np.inf])
    probability = np.diff([erf(edge / np.sqrt(2)) / 2 for edge in edges])
    means = -np.diff(np.exp(-(edges**2) / 2)) / np.sqrt(2 * np.pi) / probability
    return np.float32(means[0] / 0.5), np.float32(means[-1] / (half - 0.5))


def pack(steps: np.ndarray, bits: int) -> np.ndarray:
    if bits == 1:
        return np.packbits(steps)
    per_byte = 8 // bits
    packed = steps[::per_byte].copy()
    for place in range(1, per_byte):
        packed *= 1 << bits
        packed |= steps[place::per_byte]
    return packed


def read_only(array: np.ndarray) -> np.ndarray:
    """Stored codes are read-only; making fresh ones so too lets each kernel compile once."""
    array.flags.writeable = False
    return array


@kernel
def write_signs(packed: np.ndarray, bits: int, signs: np.ndarray) -> None:
    """The sign bits of flat levels."""
    if bits == 1:
        for i in range(len(signs)):
            signs[i] = packed[i]
    elif bits == 2:
        for i in range(len(signs)):
            byte = 0
            for j in range(2):
                value = packed[2 * i + j]
                byte = byte << 4 | value >> 4 & 8 | value >> 3 & 4 | value >> 2 & 2 | value >> 1 & 1
            signs[i] = byte
    else:
        for i in range(len(signs)):
            byte = 0
            for j in range(4):
                value = packed[4 * i + j]
                byte = byte << 2 | value >> 6 & 2 | value >> 3 & 1
            signs[i] = byte


@kernel
def add_decoded(
    levels: np.ndarray, scales: np.ndarray, gain: Gains, total: np.ndarray
) -> np.ndarray:
    """Returns the mean square of each cell added."""
    values = np.empty(CELL_PIXELS, np.float32)
    energy = np.empty((min(len(levels), len(total)), TURNS), np.float32)
    for cell in range(len(energy)):
        for quadrant in range(TURNS):
            _decode(levels[cell, quadrant], gain, values)
            out, scale, squares = total[cell, quadrant], scales[cell, quadrant], np.float32(0)
            for i in range(CELL_PIXELS):
                out[i] += values[i] * scale
                squares += values[i] * values[i]
            energy[cell, quadrant] = squares * scale * scale / CELL_PIXELS
    return energy


@kernel
def multiply_decoded(
    levels: np.ndarray, scales: np.ndarray, gain: Gains, other: np.ndarray, turn: int
) -> tuple[np.ndarray, np.ndarray]:
    """Per cell of their common window, the dot product with `other` turned, and the mean square."""
    values = np.empty(CELL_PIXELS, np.float32)
    products, energy = np.empty((2, min(len(levels), len(other)), TURNS), np.float32)
    for cell in range(len(energy)):
        for quadrant in range(TURNS):
            _decode(levels[cell, quadrant], gain, values)
            partner, scale = other[cell, (quadrant - turn) % TURNS], scales[cell, quadrant]
            total = squares = np.float32(0)
            for i in range(CELL_PIXELS):
                total += values[i] * partner[i]
                squares += values[i] * values[i]
            products[cell, quadrant] = total * scale
            energy[cell, quadrant] = squares * scale * scale / CELL_PIXELS
    return products, energy


@kernel
def mean_squares(levels: np.ndarray, scales: np.ndarray, gain: Gains) -> np.ndarray:
    if levels.shape[2] * 8 == CELL_PIXELS:
        return np.square(scales * (gain[0] / np.float32(2)))
    values, energy = np.empty(CELL_PIXELS, np.float32), np.square(scales)
    for cell in range(len(energy)):
        for quadrant in range(TURNS):
            _decode(levels[cell, quadrant], gain, values)
            squares = np.float32(0)
            for i in range(CELL_PIXELS):
                squares += values[i] * values[i]
            energy[cell, quadrant] *= squares / CELL_PIXELS
    return energy


@inlined
def _decode(packed: np.ndarray, gain: Gains, values: np.ndarray) -> None:
    # With a constant depth, the compiler vectorises the loop.
    if len(packed) * 8 == CELL_PIXELS:
        _decode_at(packed, gain, values, 1)
    elif len(packed) * 4 == CELL_PIXELS:
        _decode_at(packed, gain, values, 2)
    else:
        _decode_at(packed, gain, values, 4)


@inlined
def _decode_at(packed: np.ndarray, gain: Gains, values: np.ndarray, bits: int) -> None:
    per_byte, top = 8 // bits, (1 << bits) - 1
    inner, outer = gain
    for i in range(CELL_PIXELS // per_byte):
        for j in range(per_byte):
            level = np.int32(packed[i] >> (8 - bits * (j + 1)) & top)
            factor = outer if bits == 2 and (level == 0) | (level == top) else inner
            values[i * per_byte + j] = (np.float32(level) - np.float32(top / 2)) * factor
