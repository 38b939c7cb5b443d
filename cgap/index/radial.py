"""Propose transforms that keep the centre in place: zoom, straightening and lens correction.

In log-polar coordinates a zoom and a tilt are shifts, so one correlation tries them all.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import exp, log, pi
from typing import NamedTuple

import cv2
import numpy as np
import scipy.fft

from cgap.caching import BoundedCache
from cgap.compiled import inlined, kernel
from cgap.index.proposals import Proposal
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import TURNS, Transform, aligned
from cgap.residuals.grid import Frame

# By how much a photo's long side may show more of the frame's, and less.
LEAST_ZOOM, MOST_ZOOM = 0.75, 2.25
MOST_ANGLE, MOST_DISTORTION, LENS_ZOOM = 3.2, 0.08, 1.12
# Of the long side. The inner radius leaves out a tenth of the area, and half of the work.
OUTER, INNER = 0.53, 0.17
# Samples around the circle, for the largest grid. They are as dense along the radius.
FINEST_CIRCLE, LARGEST_GRID = 3584, 1600
FINENESS = 2  # trials for each sample
TURN_PHASES = (1j ** np.outer(range(TURNS), range(TURNS))).astype(np.complex64)

# A spectrum is kept in bytes, of which this many stand for its root mean square.
SPECTRUM_UNIT = 16
MOST_CAMERAS = 64  # whose largest spectra fit the cache

_spectra = BoundedCache(320 << 20)


class Sampling(NamedTuple):
    circle: int

    @classmethod
    def of(cls, *frames: Frame) -> "Sampling":
        """In steps of two, so that cameras share a photo's spectrum."""
        longest = min(frame.shape[1] for frame in frames)
        return cls(FINEST_CIRCLE >> max(int(np.log2(LARGEST_GRID / longest) + 0.3), 0))

    @property
    def density(self) -> float:
        """Samples for each radian, and for each factor of e in radius."""
        return self.circle / (2 * pi)

    def rings(self, zoom: float = 1.0) -> int:
        return round(self.density * log(zoom * OUTER / INNER))

    @property
    def length(self) -> int:
        return scipy.fft.next_fast_len(self.rings(MOST_ZOOM / LEAST_ZOOM), real=True)

    def lags(self, least: float, most: float) -> np.ndarray:
        """In trials, for these zooms."""
        return np.arange(*(round(FINENESS * self.density * log(zoom)) for zoom in (least, most)))


class RadialSearch:
    """One photo, or group, against any number of cameras."""

    def __init__(self, seeker: Fingerprint) -> None:
        self._seeker = seeker
        self._spectra: dict[Sampling, np.ndarray] = {}

    def zooms(self, camera: Fingerprint) -> Iterator[Proposal]:
        sampling, own, other = self._both(camera)
        real, imaginary = _folded_product(own, other).astype(np.float32)
        yield self._best(camera, sampling, TURN_PHASES @ (real + 1j * imaginary), np.zeros(1))

    def tilts(self, camera: Fingerprint) -> Iterator[Proposal]:
        """With any zoom."""
        sampling, own, other = self._both(camera)
        angles, phases = _angle_phases(sampling)
        parts = [phases[n] @ _product(own, other, n) for n in range(TURNS)]
        spectra = np.tensordot(TURN_PHASES, parts, 1).reshape(-1, sampling.length)
        yield self._best(camera, sampling, spectra, angles)

    def lenses(self, camera: Fingerprint) -> Iterator[Proposal]:
        """A distortion is a zoom that changes with the radius, so each ring has its own lag."""
        if not (turns := [one.rotation for one in aligned(self._seeker.frame, camera.frame)]):
            return
        sampling = Sampling.of(self._seeker.frame, camera.frame)
        own, other = (_polar(side, sampling, 1) for side in (self._seeker, camera))
        rings, lags = np.arange(len(own)), sampling.lags(1 / LENS_ZOOM, LENS_ZOOM)
        radii = np.exp(-rings / sampling.density) * OUTER * camera.frame.width / camera.frame.radius
        reach = round(MOST_DISTORTION * sampling.density)
        distortions = np.arange(-reach, reach + 1) / sampling.density
        bends = FINENESS * sampling.density * np.log1p(np.outer(distortions, radii**2))
        margin = len(lags)
        starts = margin + FINENESS * rings - np.rint(bends).astype(int) - lags[-1]
        for turn in turns:
            products = other @ np.roll(own, turn * sampling.circle // TURNS, 1).T
            finer = scipy.fft.irfft(scipy.fft.rfft(products), FINENESS * len(own))
            padded = np.pad(finer, ((0, 0), (margin, margin)))
            windows = np.lib.stride_tricks.sliding_window_view(padded, len(lags), 1)
            scores = _standardised(np.array([windows[rings, one].sum(0)[::-1] for one in starts]))
            row, column = np.unravel_index(scores.argmax(), scores.shape)
            scale = self._scale(camera, sampling, lags[column])
            transform = Transform(turn, (scale, scale), distortion=float(distortions[row]))
            yield Proposal(transform, float(scores[row, column]), scores.size)

    def _both(self, camera: Fingerprint) -> tuple[Sampling, np.ndarray, np.ndarray]:
        sampling = Sampling.of(self._seeker.frame, camera.frame)
        if sampling not in self._spectra:
            self._spectra[sampling] = _spectrum(self._seeker, sampling, 1)
        other = _spectra.get((camera.key, sampling), lambda: _spectrum(camera, sampling, MOST_ZOOM))
        return sampling, self._spectra[sampling], other

    def _best(
        self, camera: Fingerprint, sampling: Sampling, spectra: np.ndarray, angles: np.ndarray
    ) -> Proposal:
        """`spectra` are along the radius, for each turn and angle."""
        half = spectra.shape[1] // 2
        real_part = spectra[:, :half] + np.roll(spectra[:, ::-1], 1, 1)[:, :half].conj()
        lags = sampling.lags(LEAST_ZOOM, MOST_ZOOM)
        scores = _standardised(scipy.fft.irfft(real_part, FINENESS * sampling.length)[:, lags])
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        turn, angle = divmod(int(row), len(angles))
        scale = self._scale(camera, sampling, lags[column])
        transform = Transform(turn, (scale, scale), angle=float(angles[angle]))
        return Proposal(transform, float(scores[row, column]), scores.size // TURNS)

    def _scale(self, camera: Fingerprint, sampling: Sampling, lag: float) -> float:
        zoom = exp(lag / FINENESS / sampling.density)
        return zoom * self._seeker.frame.width / camera.frame.width


def _polar(fingerprint: Fingerprint, sampling: Sampling, zoom: float) -> np.ndarray:
    """(rings, circle), from the outside in. Each sample is weighted for the area that it covers."""
    (whole, fractions), radii = _places(fingerprint.frame, sampling, zoom)
    polar = cv2.remap(fingerprint.summary.levels().values(), whole, fractions, cv2.INTER_CUBIC)
    return np.multiply(polar, radii, out=polar)


def _spectrum(fingerprint: Fingerprint, sampling: Sampling, zoom: float) -> np.ndarray:
    """(around, real and imaginary, along the radius), int8."""
    polar = _polar(fingerprint, sampling, zoom)
    along = scipy.fft.fft(scipy.fft.rfft(polar)[:, :-1].T, sampling.length)
    return _in_bytes(along, np.float32(SPECTRUM_UNIT / (np.linalg.norm(polar) + 1e-20)))


@lru_cache(8)
def _places(frame: Frame, sampling: Sampling, zoom: float) -> tuple[tuple, np.ndarray]:
    radii = np.exp(-np.arange(sampling.rings(zoom), dtype=np.float32) / sampling.density)[:, None]
    angles = np.arange(sampling.circle) / sampling.density
    x, y = (
        radii * (OUTER * frame.width / step * wave(angles)).astype(np.float32) + (length - 1) / 2
        for wave, step, length in zip((np.cos, np.sin), frame.step, frame.shape[::-1], strict=True)
    )
    return cv2.convertMaps(x, y, cv2.CV_16SC2), radii


@lru_cache(4)
def _angle_phases(sampling: Sampling) -> tuple[np.ndarray, list[np.ndarray]]:
    """The angles to try, and their phases for each kind of frequency in `_folded_product`."""
    reach = round(FINENESS * sampling.circle * MOST_ANGLE / 360)
    angles = np.arange(-reach, reach + 1) * 360 / FINENESS / sampling.circle
    phases = np.exp(1j * np.outer(np.radians(angles), np.arange(sampling.circle // 2)))
    return angles, [phases[:, n::TURNS].astype(np.complex64) for n in range(TURNS)]


def _standardised(scores: np.ndarray) -> np.ndarray:
    """Their scatter drifts with the zoom, so it is measured near each one."""
    sizes = np.abs(scores).mean(axis=0, keepdims=True)
    usual = cv2.blur(sizes, (sizes.size // 4 | 1, 1))
    return scores / (usual * np.float32(np.sqrt(pi / 2)) + 1e-20)


@kernel
def _in_bytes(spectrum: np.ndarray, factor: np.float32) -> np.ndarray:
    result = np.empty((len(spectrum), 2, spectrum.shape[1]), np.int8)
    for y in range(len(spectrum)):
        row, real, imaginary = spectrum[y], result[y, 0], result[y, 1]
        for x in range(len(row)):
            real[x] = min(max(np.rint(row[x].real * factor), -127), 127)
            imaginary[x] = min(max(np.rint(row[x].imag * factor), -127), 127)
    return result


@inlined
def _multiply(own: np.ndarray, other: np.ndarray, real: np.ndarray, imaginary: np.ndarray) -> None:
    """Adds one row of the cross spectrum."""
    a, b, c, d = own[0], own[1], other[0], other[1]
    for x in range(len(real)):
        real[x] += np.int16(a[x] * c[x] + b[x] * d[x])
        imaginary[x] += np.int16(a[x] * d[x] - b[x] * c[x])


@kernel
def _folded_product(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Summed over the frequencies around the circle that a quarter turn treats alike."""
    total = np.zeros((2, TURNS, own.shape[2]), np.int32)
    for y in range(len(own)):
        _multiply(own[y], other[y], total[0, y % TURNS], total[1, y % TURNS])
    return total


@kernel
def _product(own: np.ndarray, other: np.ndarray, first: int) -> np.ndarray:
    """For one such kind of frequency."""
    result = np.empty((len(own) // TURNS, own.shape[2]), np.complex64)
    real, imaginary = np.empty(own.shape[2], np.int32), np.empty(own.shape[2], np.int32)
    for y in range(len(result)):
        real[:], imaginary[:], row = 0, 0, result[y]
        _multiply(own[first + TURNS * y], other[first + TURNS * y], real, imaginary)
        for x in range(len(row)):
            row[x] = complex(np.float32(real[x]), np.float32(imaginary[x]))
    return result
