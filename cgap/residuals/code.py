"""The compact form in which a residual is stored and compared."""

import struct
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from math import log2, prod
from typing import Self

import numpy as np

from cgap.compiled import kernel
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
from cgap.residuals.levels import (
    STEPS,
    add_decoded,
    gains,
    mean_squares,
    multiply_decoded,
    pack,
    read_only,
    write_signs,
)

LEVEL_BYTES = 128 * 1024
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
        return add_decoded(self.levels, self._scales() * np.float32(sign), gains(self.bits), total)

    def products(self, other: np.ndarray, turn: int) -> np.ndarray:
        """Per cell of their common window, the dot product with a decoded residual turned."""
        return multiply_decoded(self.levels, self._scales(), gains(self.bits), other, turn)[0]

    def energy(self) -> np.ndarray:
        """The mean square of each cell, (cells, 4)."""
        return mean_squares(self.levels, self._scales(), gains(self.bits))

    def signs(self) -> np.ndarray:
        """Sign bits for the search, (cells, 4, 32)."""
        if self.bits == 1 and self.scales.all():
            return self.levels
        signs = np.empty((self.cells, TURNS, CELL_PIXELS // 8), np.uint8)
        write_signs(self.levels.ravel(), self.bits, signs.ravel())
        fill_blanks(signs, self.scales[..., 0] == 0)
        return signs

    def sketch_values(self) -> np.ndarray:
        """(cells, 4, 16) int8."""
        halves = self.sketch.view(np.uint16)
        brighter, darker = (np.unpackbits(halves[..., n].copy().view(np.uint8)) for n in (0, 1))
        return (brighter - darker).view(np.int8).reshape(self.cells, TURNS, -1)

    def turned(self, turn: int) -> Self:
        levels, scales, sketch, layout = (turned(getattr(self, name), turn) for name in FIELDS)
        return type(self)(read_only(levels), scales, sketch, layout, self.response)

    def blanked(self, mask: np.ndarray) -> Self:
        """Without the residual of the cells in `mask`, (cells, 4), of this or a smaller window."""
        scales = self.scales.copy()
        scales[: len(mask)][mask[: self.cells]] = 0
        return replace(self, scales=scales)

    def scaled(self, factor: float) -> Self:
        steps = round(log2(factor) * SCALE_CODES_PER_OCTAVE)
        shifted = (self.scales.astype(np.int16) + steps).clip(0, 255) * (self.scales > 0)
        return replace(self, scales=shifted.astype(np.uint8))

    def _scales(self) -> np.ndarray:
        return SCALES.take(self.scales[..., 0])

    def to_bytes(self) -> bytes:
        header = HEADER.pack(self.side, self.bits, self.response)
        return b"".join([header, *(getattr(self, name).tobytes() for name in FIELDS)])

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        side, bits, response = HEADER.unpack_from(data)
        levels, scales, sketch, layout = (
            np.ndarray(shape, np.uint8, data, offset) for shape, offset in _places(side, bits)
        )
        return cls(read_only(levels), scales, sketch, layout, response)

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickled, (self.to_bytes(),)


def _unpickled(data: bytes) -> Code:
    """Through bytes, so that its levels are read-only again."""
    return Code.from_bytes(data)


@cache
def _places(side: int, bits: int) -> list[tuple[tuple[int, ...], int]]:
    """The shape and offset of each of a stored code's `FIELDS`."""
    shapes = [(cell_count(side), TURNS, size) for size in (CELL_PIXELS * bits // 8, 1, 4, 1)]
    return list(zip(shapes, accumulate(map(prod, shapes), initial=HEADER.size), strict=False))


def fill_blanks(signs: np.ndarray, blank: np.ndarray) -> None:
    """Give blank cells bits of their own, or they would make unrelated photos look alike."""
    if blank.any():
        noise = np.random.default_rng(signs[~blank][:1, :8].ravel())
        signs[blank] = noise.integers(256, size=signs[blank].shape, dtype=np.uint8)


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
        levels=read_only(pack(steps.ravel(), bits).reshape(len(steps), TURNS, -1)),
        scales=scales,
        sketch=np.packbits(visible).reshape(len(steps), TURNS, -1),
        layout=content.layout[..., None].view(np.uint8),
        response=round(content.response, 1),
    )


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
