"""A residual that may leave a case, because nothing of its picture can be seen in it."""

from dataclasses import replace

import cv2
import numpy as np
from isal.isal_zlib import crc32

from cgap.residuals.grid import BLOCK
from cgap.residuals.quantising import Quantised, scale_codes
from cgap.residuals.residual import Residual

# The share of a block that noise alone may make visible.
STRAY_DETAIL = 0.1
LEVELLING_SIDE = 5


def concealed(residual: Residual) -> Residual:
    """Noise of one strength everywhere: the photo's own where it is plain, and random elsewhere.

    The sketch and the layout go, and so do the block weights, which follow the brightness.
    """
    random = np.random.default_rng(crc32(residual.to_bytes()))
    # The filter spreads an edge a little beyond its own block.
    shown = cv2.dilate((residual.detail() > STRAY_DETAIL).view(np.uint8), np.ones((3, 3), np.uint8))
    plain = (shown == 0) & (residual.scales > 0)
    values = residual.quantised.levels().levels.astype(np.float32)
    decoy = values.std() * random.standard_normal(values.shape, np.float32)
    values = np.where(plain.repeat(BLOCK, 0).repeat(BLOCK, 1), values, decoy)
    values /= np.sqrt(cv2.blur(values * values, (LEVELLING_SIDE,) * 2) + 1e-9)
    # At this scale, its energy stays the measure of how much PRNU it holds.
    scale = (np.sqrt(residual.energy()) * plain).mean()
    return replace(
        residual,
        packed=Quantised.of(values, residual.bits).packed,
        scales=scale_codes(np.full(residual.scales.shape, scale)),
        sketch_bits=np.zeros_like(residual.sketch_bits),
        focus_bits=np.zeros_like(residual.focus_bits),
        layout_bits=random.integers(256, size=residual.layout_bits.shape, dtype=np.uint8),
    )
