"""The noise residual of a whole photo, as it is stored and compared."""

import struct
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from typing import Self

import numpy as np

from cgap.defaults import FILTER_VERSION
from cgap.errors import CgapError, NotAssessable
from cgap.reading.window import SIDES
from cgap.residuals.compression import jpeg_step
from cgap.residuals.content import SKETCH_STEP, check_noise, describe_content
from cgap.residuals.filter import Filtered, local_spectral_filter
from cgap.residuals.grid import BLOCK, MOST_TILES, TILE, Frame, block_means, turned
from cgap.residuals.periodic import (
    STRONG_TILE,
    find_tile,
    off_grid_power,
    on_jpeg_grid,
    without_tile,
)
from cgap.residuals.quantising import SCALES, Quantised
from cgap.residuals.resampling import Axis, resample
from cgap.residuals.spectrum import Whitened, whiten

FINE_BITS, COARSE_BITS = 4, 2
# Phones turn an upright photo clockwise from how their sensor lies.
UPRIGHT_TURN = 3
HEADER = struct.Struct("<HIIBBee")
CLIP_FLAG = 0x80  # in the header's byte for the bits
ARRAYS = ("packed", "scales", "sketch_bits", "layout_bits", "focus_bits")


@dataclass(frozen=True, eq=False)
class Residual:
    """It lies on `frame`'s grid, and the photo is that grid after `turn` quarter turns."""

    frame: Frame
    turn: int
    bits: int
    tiled: float  # the power of a removed tile that lay off the JPEG grid, relative to the rest
    jpeg_step: float
    packed: np.ndarray
    scales: np.ndarray  # for each block, as a code
    sketch_bits: np.ndarray
    layout_bits: np.ndarray
    focus_bits: np.ndarray
    is_clip: bool = False  # a sum of frames, in which a scene outlasts the noise
    version = FILTER_VERSION

    @classmethod
    def of(cls, luma: np.ndarray, *, fine: bool = False) -> Self:
        """From uint8 luma. With `fine`, a large photo gets 4 bits a value, as a small one does.

        Raises `NotAssessable`.
        """
        frame, turn = frame_of(luma)
        check_noise(luma)
        plane = on_grid(luma, frame, turn)
        filtered = local_spectral_filter(plane)
        return cls.assemble(luma, plane, filtered, whiten(filtered.values, frame.step), fine=fine)

    @classmethod
    def assemble(
        cls,
        luma: np.ndarray,
        plane: np.ndarray,
        filtered: Filtered,
        whitened: Whitened,
        *,
        fine: bool = False,
    ) -> Self:
        """The steps after the filter, which run on the CPU wherever the filter did."""
        frame, turn = frame_of(luma)
        spans = [
            2 * (len(scores) - 1) * step
            for scores, step in zip(whitened.line_scores, frame.step[::-1], strict=True)
        ]
        tiled, before = 0.0, filtered.values
        tile = find_tile(whitened.line_scores, (spans[0], spans[1]))
        while tile:
            plane = on_grid(without_tile(turned(luma, -turn), tile), frame, 0)
            filtered, repeats = local_spectral_filter(plane), np.divide(spans, tile)
            whitened = whiten(filtered.values, frame.step, repeats.tolist())
            tiled = off_grid_power(tile, frame, before, filtered.values)
            tile = on_jpeg_grid(tile, frame) if tiled > STRONG_TILE else None
        fits = plane.size * FINE_BITS <= MOST_TILES * TILE**2 * COARSE_BITS
        bits = FINE_BITS if fine or fits else COARSE_BITS
        sketch, layout, focus = describe_content(plane, filtered.noise)
        return cls(
            frame,
            turn,
            bits,
            tiled,
            jpeg_step(luma),
            *Quantised.of(whitened.values, bits),
            np.packbits([sketch > 0, sketch < 0]),
            np.packbits(layout),
            np.packbits(focus),
        )

    @property
    def quantised(self) -> Quantised:
        return Quantised(self.packed, self.scales)

    def values(self) -> np.ndarray:
        """Float32, in the shape of the grid."""
        return self.quantised.levels().values()

    def energy(self) -> np.ndarray:
        """Each block's mean square, which is also its weight: bright, smooth ones have most."""
        return np.square(SCALES.take(self.scales))

    def sketch(self) -> np.ndarray:
        rows, columns = self.frame.shape
        bits = np.unpackbits(self.sketch_bits).view(np.int8)
        brighter, darker = bits.reshape(2, rows // SKETCH_STEP, columns // SKETCH_STEP)
        return brighter - darker

    def detail(self) -> np.ndarray:
        """The share of each block that shows visible detail."""
        return block_means(np.abs(self.sketch()).astype(np.float32), BLOCK // SKETCH_STEP)

    def layout(self) -> np.ndarray:
        """For each block, 1 if it is brighter than its neighbours and otherwise -1."""
        return 2 * self._flags(self.layout_bits) - 1

    def focus(self) -> np.ndarray:
        """For each block, 1 if it shows anything sharp."""
        return self._flags(self.focus_bits)

    def _flags(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits, count=self.scales.size).view(np.int8).reshape(self.scales.shape)

    def to_bytes(self) -> bytes:
        facts = self.turn, self.bits | CLIP_FLAG * self.is_clip, self.tiled, self.jpeg_step
        header = HEADER.pack(self.version, *self.frame, *facts)
        return b"".join([header, *(getattr(self, name).tobytes() for name in ARRAYS)])

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        version, width, height, turn, bits, tiled, step = HEADER.unpack_from(data)
        if version != FILTER_VERSION:
            raise CgapError("this residual comes from another version of the filter")
        is_clip, bits = divmod(bits, CLIP_FLAG)
        rows, columns = (frame := Frame(width, height)).shape
        blocks = rows // BLOCK, columns // BLOCK
        sketch, layout = rows * columns // SKETCH_STEP**2 // 4, -(-prod(blocks) // 8)
        shapes = (rows, columns * bits // 8), blocks, (sketch,), (layout,), (layout,)
        offsets = accumulate(map(prod, shapes), initial=HEADER.size)
        arrays = (np.ndarray(s, np.uint8, data, at) for s, at in zip(shapes, offsets, strict=False))
        named = dict(zip(ARRAYS, arrays, strict=True))
        return cls(frame, turn, bits, tiled, step, is_clip=bool(is_clip), **named)


def frame_of(luma: np.ndarray) -> tuple[Frame, int]:
    """And the turn from the frame to the photo. Raises `NotAssessable`."""
    height, width = luma.shape
    frame = Frame(max(width, height), min(width, height))
    if min(frame.height, *frame.shape) < SIDES[0]:
        cause = "too small" if frame.height < SIDES[0] else "too narrow for its length"
        raise NotAssessable(f"{cause}: {width} x {height} px")
    return frame, UPRIGHT_TURN * (height > width)


def grid_axes(luma_shape: tuple[int, ...], frame: Frame, turn: int) -> tuple[Axis, Axis]:
    """Down and across the photo as it is stored."""
    order = -1 if turn % 2 else 1
    down, across = map(Axis.centred, frame.shape[::order], luma_shape, frame.step[::-order])
    return down, across


def on_grid(luma: np.ndarray, frame: Frame, turn: int) -> np.ndarray:
    return turned(resample(luma, *grid_axes(luma.shape, frame, turn)), -turn)
