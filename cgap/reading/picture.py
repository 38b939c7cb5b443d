"""What reading a whole photo gives."""

from dataclasses import dataclass

import numpy as np

from cgap.reading.exif import Exif
from cgap.reading.window import Window


@dataclass(frozen=True, eq=False)
class Picture:
    """A whole frame as stored, ignoring any orientation tag. Missing parts are flat."""

    luma: np.ndarray  # (height, width) uint8, C-contiguous
    sample: Window  # YCbCr, with its corner on the 16 px grid
    exif: Exif
    note: str = ""  # what is wrong with a damaged file
