"""Tell a sensor's pattern from noise that software adds.

A sensor's pattern correlates at one shift only. Added grain is built from repeated tiles, so it has
echoes at other shifts, and every phone with that software carries it. The echoes tell how much of a
correlation the grain can account for, and that much is taken off.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cgap.residuals.grid import HIGH_BAND_STEP, Frame
from cgap.residuals.spectrum import null_variance, plane_of, spectrum_of

PEAK_RADIUS, CLEAR_OF_THE_PEAK = 8, 3
# In standard deviations; the highest of a million chance values is about 5.
BLIND_ECHO, DOCUMENTED_ECHO, ECHO_IN_A_CROP = 5.8, 2.3, 1.6
# Fainter echoes, as a share of the peak, are what compression and the removal of tiles leave.
FAINTEST_ECHO = 0.06
# Of a peak. A pattern that accounts for less is no more than a model shares anyway.
LEAST_ARTEFACT = 0.2
# Of a peak, by the least ratio. Another phone's grain comes to 1.4.
MOSTLY = 0.7
MOST_SHIFTS = 6
SAME_SHAPE = 0.002


class Echoes(NamedTuple):
    """Where one pattern echoes. Each shift, (down, across), stands for its opposite too."""

    shifts: tuple[tuple[float, float], ...]
    ratio: float = 0.25  # the least that an echo is of the pattern's peak: that of four copies

    @property
    def is_documented(self) -> bool:
        return self.ratio == GRAIN.ratio

    def on_grid(self, frame: Frame, scale: float) -> "Echoes":
        """Those shifts at which most of the frame still overlaps itself."""
        shifts = np.array(self.shifts) * scale / frame.step[::-1]
        usable = np.abs(shifts).max(axis=1) > CLEAR_OF_THE_PEAK
        usable &= (np.abs(shifts) < np.divide(frame.shape, 2)).all(axis=1)
        return self._replace(shifts=tuple(map(tuple, shifts[usable].tolist())))

    def in_a_crop(self, frame: Frame) -> list["Echoes"]:
        """At its own scale, both ways up. A shrunk frame has averaged it away."""
        turned = self._replace(shifts=tuple((x, -y) for y, x in self.shifts))
        both = (echoes.on_grid(frame, 1) for echoes in (self, turned))
        return [echoes for echoes in both if echoes.shifts and max(frame.step) < HIGH_BAND_STEP]


class Artefact(NamedTuple):
    """How much of a score a pattern accounts for, in the score's own units."""

    score: float
    deviation: float


# The grain of the iPhone 16 and 17 families at 24 MP echoes too faintly for a blind search.
# Part of it has no echo, which lowers its ratio.
GRAIN_FRAME = Frame(5712, 4284)
GRAIN = Echoes(((19, 17), (49, 49), (377, 378), (396, 395), (426, 427), (445, 444)), 0.13)


class CrossCorrelation:
    """Of two aligned residuals at every shift, in standard deviations."""

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        self.planes = first, second
        spectrum = spectrum_of(first)
        self.surface = plane_of(cv2.mulSpectrums(spectrum, spectrum_of(second), 0, spectrum, True))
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
        showing = [echoes for echoes in _resized_grain(frame) if self._shows(echoes)]
        return showing + _grain_in_crops(*self.planes, frame) + self._blind_echoes()

    def _shows(self, echoes: Echoes) -> bool:
        score, deviation = self.artefact(echoes)
        return score > max(DOCUMENTED_ECHO * deviation, LEAST_ARTEFACT * self.peak)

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
        return [Echoes(tuple(shifts[:MOST_SHIFTS]))] if shifts else []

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


def presumed_echoes(frame: Frame, members: Sequence[Frame]) -> list[Echoes]:
    """A photo as wide as the grain's frame is taken to carry it, even if no echo shows."""
    return _resized_grain(frame) if GRAIN_FRAME.width in {one.width for one in members} else []


def _grain_in_crops(first: np.ndarray, second: np.ndarray, frame: Frame) -> list[Echoes]:
    """A crop holds little of the grain, so each side's product with itself counts as well."""
    if not (ways := GRAIN.in_a_crop(frame)):
        return []
    second = second * (first.std() / (second.std() + np.float32(1e-20)))
    total, peak = first + second, 4 * float(np.vdot(first, second))
    return [echoes for echoes in ways if _echoes_itself(total, echoes, peak)]


def _resized_grain(frame: Frame) -> list[Echoes]:
    """If this may be its frame resized, or the middle of that at full width."""
    fits = frame.height / frame.width < (1 + SAME_SHAPE) * GRAIN_FRAME.height / GRAIN_FRAME.width
    echoes = GRAIN.on_grid(frame, frame.width / GRAIN_FRAME.width)
    return [echoes] if fits and echoes.shifts else []


def _echoes_itself(values: np.ndarray, echoes: Echoes, peak: float) -> bool:
    """`peak` is what its parts share."""
    total, variance, overlap = 0.0, 1e-30, 0.0
    height, width = values.shape
    for down, across in np.rint(echoes.shifts).astype(int).tolist():
        left, right = max(across, 0), max(-across, 0)
        products = (
            values[down:, left : width - right] * values[: height - down, right : width - left]
        )
        total += float(products.sum())
        variance += float(np.vdot(products, products))
        overlap += products.size / values.size
    by_chance = ECHO_IN_A_CROP * (variance * null_variance((1, 1))) ** 0.5
    return total > max(by_chance, MOSTLY * echoes.ratio * overlap * peak)
