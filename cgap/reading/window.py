"""Where the window lies in a photo.

Windows are squares around the exact centre, so a smaller one nests in a larger one and a turned
copy still lines up.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cgap.errors import NotAssessable

SIDES = (128, 192, 256, 384, 512, 704, 1024)
SAMPLE_SIDE = 512
GRID = 16


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True)
class Window:
    """A square of pixels as stored, ignoring any orientation tag."""

    planes: np.ndarray  # (3, side, side) uint8
    box: Box
    width: int
    height: int
    exif_model: str = ""


def centre_box(width: int, height: int, *, largest: int = SIDES[-1], align: int = 1) -> Box:
    """The largest standard window that fits, with its corner moved onto a multiple of `align`."""
    if min(width, height) < SIDES[0]:
        raise NotAssessable(
            f"too small: {width} x {height} px, and the minimum is {SIDES[0]} px a side"
        )
    side = min(largest, max(side for side in SIDES if side <= min(width, height)))
    left, top = ((length - side) // 2 // align * align for length in (width, height))
    return Box(left, top, left + side, top + side)


def sample_box(width: int, height: int) -> Box:
    return centre_box(width, height, largest=SAMPLE_SIDE, align=GRID)
