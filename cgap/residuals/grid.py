"""The grid on which a photo's residual is kept.

A large photo is shrunk to a grid that depends on its shape alone, so its resized copies share that
grid. A small photo keeps its own pixels, cut evenly around the centre.
"""

from math import hypot, sqrt
from typing import NamedTuple

import cv2
import numpy as np

BLOCK = 16
# Sides are multiples of this, so that the blocks of centred grids line up.
TILE = 2 * BLOCK
# At 2 bits a value, with the block maps and the traces, this many tiles fill 512 KiB.
MOST_TILES = 1860
# Rounding down leaves room, and with this area the usual shapes fall clear of a rounding edge.
NOMINAL_TILES = 1885
# A photo this close to the limit is stretched onto the large photos' grid rather than cut.
NEARLY_FULL = 0.85
# In pixels. A coarser grid holds little beyond a quarter cycle a pixel.
HIGH_BAND_STEP = 1.5


class Frame(NamedTuple):
    """A photo's size in pixels, lying on its long side."""

    width: int
    height: int

    @property
    def is_shrunk(self) -> bool:
        return self.width * self.height > NEARLY_FULL * NOMINAL_TILES * TILE**2

    @property
    def radius(self) -> float:
        """In pixels, from its centre to a corner."""
        return hypot(*self) / 2

    @property
    def shape(self) -> tuple[int, int]:
        """The grid's rows and columns."""
        if not self.is_shrunk:
            return self.height // TILE * TILE, self.width // TILE * TILE
        across = int(sqrt(NOMINAL_TILES * self.width / self.height))
        down = min(int(sqrt(NOMINAL_TILES * self.height / self.width)), MOST_TILES // across)
        return down * TILE, across * TILE

    @property
    def step(self) -> tuple[float, float]:
        """Pixels from one grid value to the next, across and down."""
        rows, columns = self.shape
        return (self.width / columns, self.height / rows) if self.is_shrunk else (1.0, 1.0)


def block_means(plane: np.ndarray, side: int = BLOCK) -> np.ndarray:
    rows, columns = plane.shape
    return cv2.resize(plane, (columns // side, rows // side), interpolation=cv2.INTER_AREA)


def turned(plane: np.ndarray, turns: int) -> np.ndarray:
    """`np.rot90`, but contiguous and many times quicker."""
    codes = cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE
    return cv2.rotate(plane, codes[turns % 4 - 1]) if turns % 4 else plane
