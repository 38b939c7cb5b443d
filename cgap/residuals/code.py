"""The compact form in which a residual is stored and compared."""

import struct
from dataclasses import dataclass, replace
from functools import cache
from math import erf
from typing import Self

import numpy as np

from cgap.compiled import inlined, kernel
from cgap.residuals.cells import (
    CELL,
    CELL_PIXELS,
    TURNS,
    cell_count,
    cell_order,
    grid_side,
    turned,
)
from cgap.residuals.content import Content

LEVEL_BYTES = 128 * 1024
# The best uniform step for a unit Gaussian, by bits per value.
STEPS = {1: 1.596, 2: 0.996, 4: 0.335}
# A cell's standard deviation takes one byte, on a logarithmic scale; 0 is a blank cell.
SCALE_CODES_PER_OCTAVE = 16
UNIT_SCALE_CODE = 208
SCALES = (2.0 ** ((np.arange(256) - UNIT_SCALE_CODE) / SCALE_CODES_PER_OCTAVE)).astype(np.float32)
SCALES[0] = 0
HEADER = struct.Struct("<HHd")
FIELDS = ("levels", "scales", "sketch", "layout")


@dataclass(frozen=True, eq=False)
class Code:
    """One window. Every array is in cell order, shaped (cells, 4, bytes)."""

    levels: np.ndarray  # the quantised residual, in units of its cell's scale
    scales: np.ndarray
    sketch: np.ndarray  # 16 bits for "brighter", then 16 for "darker"
    layout: np.ndarray
    response: float

    @property
    def cells(self) -> int:
        return len(self.levels)

    @property
    def side(self) -> int:
        return grid_side(self.cells) * CELL

    @property
    def bits(self) -> int:
        return self.levels.shape[2] * 8 // CELL_PIXELS

    def add_to(self, total: np.ndarray, sign: float = 1.0) -> np.ndarray:
        """Add the decoded residual to a (cells, 4, 256) float32 array of any window size.

        Returns the mean square of each cell added.
        """
        scales = SCALES[self.scales[..., 0]] * np.float32(sign)
        return _add_decoded(_read_only(self.levels), scales, _byte_values(self.bits), total)

    def signs(self) -> np.ndarray:
        """The residual's sign bits, (cells, 4, 32)."""
        if self.bits == 1:
            return self.levels
        return _sign_bits(_read_only(self.levels), self.bits)

    def sketch_values(self) -> np.ndarray:
        """(cells, 4, 16) int8."""
        bits = np.unpackbits(self.sketch.ravel()).view(np.int8).reshape(self.cells, TURNS, 2, -1)
        return bits[:, :, 0] - bits[:, :, 1]

    def turned(self, turn: int) -> Self:
        levels, scales, sketch, layout = (turned(getattr(self, name), turn) for name in FIELDS)
        return type(self)(levels, scales, sketch, layout, self.response)

    def blanked(self, mask: np.ndarray) -> Self:
        """Without the residual of the cells in `mask`, (cells, 4), of this or a smaller window."""
        scales = self.scales.copy()
        scales[: len(mask)][mask[: self.cells]] = 0
        return replace(self, scales=scales)

    def to_bytes(self) -> bytes:
        header = HEADER.pack(self.side, self.bits, self.response)
        return b"".join([header, *(getattr(self, name).tobytes() for name in FIELDS)])

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        side, bits, response = HEADER.unpack_from(data)
        cells = cell_count(side)
        ends = np.cumsum([CELL_PIXELS * bits // 8, 1, 4]) * cells * TURNS
        parts = np.split(np.frombuffer(data, np.uint8, offset=HEADER.size), ends)
        levels, scales, sketch, layout = (part.reshape(cells, TURNS, -1) for part in parts)
        return cls(levels, scales, sketch, layout, response)


def default_bits(pixels: int) -> int:
    """The finest quantisation that fits into 128 KiB."""
    return max(bits for bits in STEPS if pixels * bits <= LEVEL_BYTES * 8)


def encode(residual: np.ndarray, content: Content, *, bits: int | None = None) -> Code:
    bits = bits or default_bits(residual.size)
    order = cell_order(len(residual) // CELL, CELL)
    scales = np.empty((len(order), TURNS, 1), np.uint8)
    steps = np.empty(order.shape, np.uint8)
    _quantise(residual.ravel(), order, STEPS[bits], 1 << bits, scales, steps)
    return assemble(scales, steps, content, bits)


def assemble(scales: np.ndarray, steps: np.ndarray, content: Content, bits: int) -> Code:
    """`steps` has one byte for each pixel, in cell order."""
    visible = np.stack([content.sketch > 0, content.sketch < 0], axis=2)
    return Code(
        levels=_pack(steps.ravel(), bits).reshape(len(steps), TURNS, -1),
        scales=scales,
        sketch=np.packbits(visible).reshape(len(steps), TURNS, -1),
        layout=content.layout[..., None].view(np.uint8),
        response=round(content.response, 1),
    )


def _read_only(array: np.ndarray) -> np.ndarray:
    """Stored codes are read-only; making fresh ones so too lets each kernel compile once."""
    view = array.view()
    view.flags.writeable = False
    return view


def _pack(steps: np.ndarray, bits: int) -> np.ndarray:
    """The first value goes into a byte's highest bits."""
    if bits == 1:
        return np.packbits(steps)
    per_byte = 8 // bits
    packed = steps[::per_byte].copy()
    for place in range(1, per_byte):
        packed *= 1 << bits
        packed |= steps[place::per_byte]
    return packed


@cache
def _byte_values(bits: int) -> np.ndarray:
    """(256, values per byte): what each byte decodes to, the mean of a Gaussian over its step."""
    half = 1 << (bits - 1)
    edges = np.array([-np.inf, *np.arange(1 - half, half) * STEPS[bits], np.inf])
    probability = np.diff([erf(edge / np.sqrt(2)) / 2 for edge in edges])
    means = -np.diff(np.exp(-(edges**2) / 2)) / np.sqrt(2 * np.pi) / probability
    steps = np.arange(256)[:, None] >> np.arange(8 - bits, -1, -bits) & ((1 << bits) - 1)
    return means[steps].astype(np.float32)


@kernel
def _quantise(
    pixels: np.ndarray,
    order: np.ndarray,
    step: float,
    count: int,
    scales: np.ndarray,
    steps: np.ndarray,
) -> None:
    values = np.empty(CELL_PIXELS, np.float32)
    for cell in range(len(order)):
        for quadrant in range(TURNS):
            positions, energy = order[cell, quadrant], np.float32(1e-20)
            for i in range(CELL_PIXELS):
                values[i] = pixels[positions[i]]
            for i in range(CELL_PIXELS):
                energy += values[i] * values[i]
            deviation = np.sqrt(energy / CELL_PIXELS)
            code = np.log2(deviation) * SCALE_CODES_PER_OCTAVE + UNIT_SCALE_CODE + 0.5
            scales[cell, quadrant, 0] = int(min(max(code, 0), 255))
            unit, middle, top = np.float32(1 / (deviation * step)), np.float32(count / 2), count - 1
            out = steps[cell, quadrant]
            for i in range(CELL_PIXELS):
                out[i] = min(max(np.int32(values[i] * unit + middle), 0), top)


@kernel
def _sign_bits(levels: np.ndarray, bits: int) -> np.ndarray:
    packed = levels.ravel()
    signs = np.empty(len(packed) // bits, np.uint8)
    for i in range(len(signs)):
        byte = 0
        if bits == 4:
            for j in range(4):
                value = packed[4 * i + j]
                byte = byte << 2 | value >> 6 & 2 | value >> 3 & 1
        else:
            for j in range(2):
                value = packed[2 * i + j]
                byte = byte << 4 | value >> 4 & 8 | value >> 3 & 4 | value >> 2 & 2 | value >> 1 & 1
        signs[i] = byte
    return signs.reshape(len(levels), TURNS, -1)


@kernel
def _add_decoded(
    levels: np.ndarray, scales: np.ndarray, table: np.ndarray, total: np.ndarray
) -> np.ndarray:
    values = np.empty(CELL_PIXELS, np.float32)
    energy = np.empty((min(len(levels), len(total)), TURNS), np.float32)
    lookup, per_byte = table.ravel(), table.shape[1]
    for cell in range(len(energy)):
        for quadrant in range(TURNS):
            packed, out = levels[cell, quadrant], total[cell, quadrant]
            # With a constant count, the compiler turns each look-up into one vector operation.
            if per_byte == 8:
                _look_up(packed, lookup, values, 8)
            elif per_byte == 4:
                _look_up(packed, lookup, values, 4)
            else:
                _look_up(packed, lookup, values, 2)
            scale, squares = scales[cell, quadrant], np.float32(0)
            for i in range(CELL_PIXELS):
                out[i] += values[i] * scale
                squares += values[i] * values[i]
            energy[cell, quadrant] = squares * scale * scale / CELL_PIXELS
    return energy


@inlined
def _look_up(packed: np.ndarray, lookup: np.ndarray, values: np.ndarray, per_byte: int) -> None:
    for i in range(CELL_PIXELS // per_byte):
        for j in range(per_byte):
            values[i * per_byte + j] = lookup[np.uint64(packed[i] * per_byte + j)]
