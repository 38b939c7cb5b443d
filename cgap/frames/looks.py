"""Compare a whole photo with a frame, under the same rules as windows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from cgap.frames.frame import Frame
from cgap.frames.placement import Placement, View, upright, view
from cgap.frames.whole import Whole, cell_energy, cell_sums, measure_whole
from cgap.grouping.comparison import Comparison, weigh
from cgap.grouping.echoes import SYNTHETIC_SHARE_OF_A_LINK, strongest_echo
from cgap.grouping.patterns import CellMaps
from cgap.grouping.strength import Strength, above_typical
from cgap.grouping.thresholds import LOWEST_THRESHOLD
from cgap.reading.window import Box
from cgap.residuals.cells import CELL, CELL_PIXELS
from cgap.residuals.content import SKETCH_SAMPLES

# No other photo of a sensor reaches this many times the expected score.
COPY_SHARE = 4.0


class Look(NamedTuple):
    found: Comparison
    correlation: float
    photo: np.ndarray
    frame: np.ndarray

    @property
    def repeats_a_reference(self) -> bool:
        found = self.found
        return found.masked > 0.3 or found.rests_on_content or found.share > COPY_SHARE

    def reach(self) -> float:
        """The highest threshold at which the photo links; 0 if it does so at none."""
        found = self.found
        if self.repeats_a_reference or not (
            found.links(LOWEST_THRESHOLD) and found.may_name_a_camera
        ):
            return 0.0
        is_synthetic = strongest_echo(self.photo, self.frame) > SYNTHETIC_SHARE_OF_A_LINK
        return 0.0 if is_synthetic else found.reach


def place_photo(luma: np.ndarray, frame: Frame, placement: Placement) -> tuple[Whole, Placement]:
    """The photo measured upright and cut to whole cells; an enlarged one is first shrunk back."""
    if placement.scale[0] > 1:
        size = upright(frame.size, placement.turn)
        luma = np.asarray(Image.fromarray(luma).resize(size, Image.Resampling.LANCZOS))
        placement = Placement(placement.turn)
    whole = measure_whole(luma, placement.turn, placement.scale[0])
    width, height = upright((luma.shape[1], luma.shape[0]), placement.turn)
    return whole.cut(height // CELL * CELL, width // CELL * CELL), placement


def look(
    photo: Whole, frame: Frame, placement: Placement, strength: Strength | None = None
) -> Look:
    """`strength` is what to expect of a true photo, if not the frame's own."""
    height, width = photo.residual.shape
    seen = view(frame, placement, Box(0, 0, width, height))
    maps = _multiply(photo, seen)
    found = weigh(maps, *strength or (frame.strength, frame.certainty))
    found = replace(found, above_typical=above_typical(photo.response, frame.response))
    energy = float(cell_energy(photo.residual).sum()) * float(cell_energy(seen.residual).sum())
    correlation = float(maps.products.sum()) / CELL_PIXELS / (energy**0.5 + 1e-20)
    return Look(found, correlation, photo.residual, seen.residual)


def _multiply(photo: Whole, seen: View) -> CellMaps:
    energy, sketch = CELL_PIXELS * cell_energy(photo.residual), photo.sketch.astype(np.float32)
    return CellMaps(
        cell_sums(photo.residual, seen.residual),
        energy * seen.signal,
        energy * cell_energy(seen.residual),
        cell_sums(sketch, seen.sketch, SKETCH_SAMPLES),
        cell_sums(sketch * sketch, seen.sketch * seen.sketch, SKETCH_SAMPLES),
    )
