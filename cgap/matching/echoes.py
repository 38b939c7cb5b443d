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

PEAK_RADIUS, CLEAR_OF_THE_PEAK = 8, 3
# In standard deviations; the highest of a million chance values is about 5.
BLIND_ECHO, DOCUMENTED_ECHO = 5.8, 2.3
# Fainter echoes, as a share of the peak, are what the removal of lines and tiles leaves.
FAINTEST_ECHO = 0.05
MOST_SHIFTS = 6
SAME_SHAPE = 0.01
# The least that an echo is of its pattern's peak: four copies of each part, and parts with none.
LEAST_RATIO = 0.13

# Where one pattern echoes. Each shift, (down, across), stands for its opposite too.
Echoes = tuple[tuple[float, float], ...]


class Artefact(NamedTuple):
    """How much of a score a pattern accounts for, in the score's own units."""

    score: float
    deviation: float


# Grain that is too faint for a blind search, by the frame in whose pixels its shifts are given.
DOCUMENTED = {
    # The iPhone 16 and 17 families at 24 MP.
    Frame(5712, 4284): ((19, 17), (49, 49), (377, 378), (396, 395), (426, 427), (445, 444)),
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
        shifts = np.array(echoes, float)
        heights = self.at(np.concatenate([shifts, -shifts]))
        return Artefact(heights.mean() / LEAST_RATIO, len(heights) ** -0.5 / LEAST_RATIO)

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
        return [tuple(shifts[:MOST_SHIFTS])] if shifts else []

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


def documented_echoes(frame: Frame) -> list[Echoes]:
    """On this frame's grid, for each way in which it may come from a documented one."""
    found = []
    for source, shifts in DOCUMENTED.items():
        shape = frame.height / frame.width / (source.height / source.width)
        if shape < 1 + SAME_SHAPE:
            found.append(_on_grid(shifts, frame, frame.width / source.width))
        if abs(shape - 1) > SAME_SHAPE or not frame.is_shrunk:
            # A crop keeps the scale, and may have been laid on its other side.
            found += [_on_grid(own, frame, 1) for own in (shifts, [(x, -y) for y, x in shifts])]
    return [echoes for echoes in dict.fromkeys(found) if echoes]


def presumed_echoes(frame: Frame, members: Sequence[Frame]) -> list[Echoes]:
    """A photo of a documented width is taken to carry that grain, even if no echo shows."""
    widths = {member.width for member in members}
    sources = [source for source in DOCUMENTED if source.width in widths]
    return [_on_grid(DOCUMENTED[source], frame, frame.width / source.width) for source in sources]


def _on_grid(shifts: Sequence[tuple[float, float]], frame: Frame, scale: float) -> Echoes:
    """Those at which most of the frame still overlaps itself."""
    scaled = np.array(shifts) * scale / frame.step[::-1]
    usable = (np.abs(scaled).max(axis=1) > CLEAR_OF_THE_PEAK) & (np.abs(scaled) < np.divide(frame.shape, 4)).all(axis=1)
    return tuple(map(tuple, scaled[usable].tolist()))
