"""Tell a sensor's pattern from noise that software adds.

A sensor's pattern correlates at one shift only. Added grain is built from repeated tiles, so it has
echoes at other shifts, and every phone with that software carries it. The echoes tell how much of a
correlation the grain can account for, and that much is taken off.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft

from cgap.residuals.grid import Frame
from cgap.residuals.spectrum import spectrum_of

PEAK_RADIUS = 8
# In standard deviations; the highest of a million chance values is about 5.
BLIND_ECHO, DOCUMENTED_ECHO = 5.8, 2.3
# Fainter echoes, as a share of the peak, are what the removal of lines and tiles leaves.
FAINTEST_ECHO = 0.05
MOST_SHIFTS = 6
# The least that an echo is of its pattern's peak. A pattern that repeats along an axis has many
# copies of each part, and one that is scattered may have four, and parts without any.
AXIS_RATIO, SCATTERED_RATIO = 0.4, 0.13


class Echoes(NamedTuple):
    """Where one pattern echoes. Each shift, (down, across), stands for its opposite too."""

    shifts: tuple[tuple[float, float], ...]
    ratio: float


class Artefact(NamedTuple):
    """How much of a score a pattern accounts for, in the score's own units."""

    score: float
    deviation: float


# Grain that is too faint for a blind search, by the frame in whose pixels its shifts are given.
DOCUMENTED = {
    # The iPhone 16 and 17 families at 24 MP.
    Frame(5712, 4284): Echoes(
        ((19, 17), (49, 49), (377, 378), (396, 395), (426, 427), (445, 444)), SCATTERED_RATIO
    ),
}


class CrossCorrelation:
    """Of two aligned residuals at every shift, in standard deviations."""

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        spectrum = spectrum_of(second)
        np.conjugate(spectrum, out=spectrum)
        spectrum *= spectrum_of(first)
        self.surface = scipy.fft.irfft2(spectrum, overwrite_x=True)
        self.unit = 1.4826 * float(np.median(np.abs(self.surface[::13, ::7]))) + 1e-20
        self.peak = float(self.surface[0, 0]) / self.unit

    def around_peak(self, radius: int) -> np.ndarray:
        near = np.arange(-radius, radius + 1)
        return self.surface[np.ix_(near, near)] / self.unit

    def at(self, shifts: np.ndarray) -> np.ndarray:
        """Interpolated, for shifts shaped (n, 2)."""
        places = np.floor(shifts).astype(int)[..., None] + np.arange(-2, 4)
        distances = places - shifts[..., None]
        down, across = (np.sinc(distances) * np.sinc(distances / 3)).swapaxes(0, 1)
        height, width = self.surface.shape
        patches = self.surface[places[:, 0, :, None] % height, places[:, 1, None] % width]
        return np.einsum("nrc,nr,nc->n", patches, down, across) / self.unit

    def artefact(self, echoes: Echoes) -> Artefact:
        shifts = np.array(echoes.shifts, float)
        heights = self.at(np.concatenate([shifts, -shifts]))
        return Artefact(heights.mean() / echoes.ratio, len(heights) ** -0.5 / echoes.ratio)

    def find_echoes(self, frame: Frame) -> list[Echoes]:
        """The documented patterns that show, and whatever else does."""
        showing = [
            echoes
            for echoes in documented_echoes(frame)
            if np.divide(*self.artefact(echoes)) > DOCUMENTED_ECHO
        ]
        return showing + self._blind_echoes()

    def _blind_echoes(self) -> list[Echoes]:
        surface, (height, width) = self.surface, self.surface.shape
        # Each of a clear pair passes this, and chance rarely does.
        least = max(2.5, FAINTEST_ECHO * self.peak) * self.unit
        down, across = np.divmod(np.flatnonzero(surface[: height // 2] > least), width)
        across = (across + width // 2) % width - width // 2
        forth, back = surface[down, across], surface[-down, -across]
        # A scene that two photos share with a shift shows on one side only, and broadly.
        kept = (back > least) & (forth + back > BLIND_ECHO * np.sqrt(2) * self.unit)
        kept &= (np.maximum(down, abs(across)) > PEAK_RADIUS) & ((down > 0) | (across > 0))
        kept &= across != -(width // 2)
        found = np.column_stack([down, across])[kept][np.argsort(-(forth + back)[kept])[:64]]
        shifts = [(y, x) for y, x in found.tolist() if self._is_sharp(y, x)]
        on_axis = tuple(shift for shift in shifts if min(map(abs, shift)) <= 1)
        scattered = tuple(shift for shift in shifts if shift not in on_axis)
        kinds = (on_axis, AXIS_RATIO), (scattered, SCATTERED_RATIO)
        return [Echoes(own[:MOST_SHIFTS], ratio) for own, ratio in kinds if own]

    def _is_sharp(self, down: int, across: int) -> bool:
        """Whether it stands out from its surroundings, and from shifts with its JPEG phase."""
        near = np.arange(-5, 6)
        height, width = self.surface.shape
        total = 0.0
        for y, x in ((down, across), (-down, -across)):
            around = self.surface[np.ix_((y + near) % height, (x + near) % width)]
            phase = self.surface[y % 8 :: 8, x % 8 :: 8][:48, :48]
            spread = max(1.4826 * np.median(np.abs(part)) for part in (around, phase))
            total += self.surface[y, x] / max(spread, self.unit)
        return total > BLIND_ECHO * np.sqrt(2)


def documented_echoes(frame: Frame, sources: Sequence[Frame] = tuple(DOCUMENTED)) -> list[Echoes]:
    """On this frame's grid, if it is one of `sources` resized, or a middle part at full width."""
    found = []
    for source in sources:
        scale = frame.width / source.width / np.array(frame.step[::-1])
        shifts = DOCUMENTED[source].shifts * scale
        if frame.height / frame.width < 1.01 * source.height / source.width:
            apart = shifts[np.abs(shifts).max(axis=1) > 3]
            found.append(DOCUMENTED[source]._replace(shifts=tuple(map(tuple, apart.tolist()))))
    return found


def presumed_echoes(frame: Frame, members: Sequence[Frame]) -> list[Echoes]:
    """A photo of a documented width is taken to carry that grain, even if no echo shows."""
    widths = {member.width for member in members}
    return documented_echoes(frame, [source for source in DOCUMENTED if source.width in widths])
