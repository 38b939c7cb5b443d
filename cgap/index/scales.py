"""Propose the scale and the place of a crop that was resized, or of a photo in a screenshot.

Every scale needs a correlation of its own, so they are tried on coarser planes first.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cgap.index.drift import FINENESS, Reach, refined
from cgap.index.proposals import Proposal
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import TURNS, Transform, swapped
from cgap.residuals.grid import BLOCK, turned
from cgap.residuals.resampling import shrunk
from cgap.residuals.spectrum import plane_of, spectrum_of

COARSENESS = 1.67
# In coarse values: by how much the picture's length changes from one scale to the next.
LENGTH_STEP = 2.0
# Of the frame, along the side that limits the crop.
SMALLEST_CROP = 0.45
QUICK_SHRINK = 1.12
# To just over half a coarse value, and half a step of the scale.
REFINEMENT = Reach(5, 3)
CANDIDATES, LEAST_COARSE_SCORE = 3, 4.9
# Of a bright block's energy. The bars of a screenshot have less in most of their blocks.
LIVE_ENERGY, LIVE_SHARE = 0.01, 0.5


class Picture(NamedTuple):
    """The part of a photo that holds noise. Its size and centre are in the photo's pixels."""

    values: np.ndarray
    size: np.ndarray
    centre: np.ndarray

    @classmethod
    def within(cls, photo: Fingerprint) -> "Picture":
        levels = photo.summary.levels()
        energy = np.square(levels.deviations)
        live = energy > LIVE_ENERGY * np.quantile(energy, 0.95)
        shares = live.mean(axis=1), live.mean(axis=0)
        rows, columns = (_longest_run(one >= LIVE_SHARE * one.max()) for one in shares)
        edges = BLOCK * np.array([columns, rows])
        (left, right), (top, bottom) = edges
        centre = (edges.mean(axis=1) - np.divide(photo.frame.shape[::-1], 2)) * photo.frame.step
        size = (edges[:, 1] - edges[:, 0]) * photo.frame.step
        return cls(levels.values()[top:bottom, left:right], size, centre)


class Trial(NamedTuple):
    score: float
    turn: int
    scale: float
    shift: np.ndarray


def resized_crops(photo: Fingerprint, camera: Fingerprint) -> Iterator[Proposal]:
    picture, step = Picture.within(photo), COARSENESS * np.array(camera.frame.step)
    # What has been enlarged to the camera's very size was not cut across its frame.
    is_upright = photo.frame == camera.frame and photo.frame.width > photo.frame.height
    trials = list(_coarse_trials(picture, camera, step, (0,) if is_upright else (0, 1)))
    tries = (2 * REFINEMENT.scale + 1) * sum(shifts for _, shifts in trials) // TURNS
    best = sorted((trial for trial, _ in trials), key=lambda trial: -trial.score)[:CANDIDATES]
    middle = Transform(shift=tuple((-picture.centre).tolist()))
    for trial in (trial for trial in best if trial.score > LEAST_COARSE_SCORE):
        start = Transform(trial.turn, (trial.scale, trial.scale), tuple(trial.shift.tolist()))
        yield refined(photo, camera, middle.then(start), REFINEMENT)._replace(tries=tries)


def _coarse_trials(
    picture: Picture, camera: Fingerprint, step: np.ndarray, turns: tuple[int, ...]
) -> Iterator[tuple[Trial, int]]:
    """The best shift at each turn and scale, and how many it stands for. `step` is in pixels."""
    whole = shrunk(camera.summary.levels().values(), COARSENESS)
    spectrum, frame = spectrum_of(whole), np.array(camera.frame)
    middle = np.subtract(whole.shape[::-1], 1) / 2
    # Its edges are known to a block, so a whole frame may look larger than it is.
    slack = 1 + 2 * BLOCK / min(picture.values.shape)
    for turn in turns:
        size = np.array(swapped(tuple(picture.size), turn))
        longest = float((size / (size / frame).max() / step).max())
        lengths = np.arange(slack * longest, SMALLEST_CROP * longest, -LENGTH_STEP)
        scales = (size / step).max() / lengths
        planes = _ladder(turned(picture.values, -turn), size / step / scales[:, None])
        for plane, scale in zip(planes, scales.tolist(), strict=True):
            reach = np.abs(frame - size / scale) / 2 + (slack - 1) * frame / 2
            own, centre = _padded_spectrum(plane, spectrum.shape), (size / scale / step - 1) / 2
            # The opposite turn is the same spectrum, not conjugated.
            for half_turn, origin in ((0, middle - centre), (2, middle + centre)):
                surface = plane_of(cv2.mulSpectrums(spectrum, own, 0, None, not half_turn))
                score, place = _peak(surface, origin, reach / step)
                shifts = (2 * FINENESS * reach / camera.frame.step + 1).prod()
                yield Trial(score, turn + half_turn, scale, place * step), int(shifts)


def _ladder(plane: np.ndarray, sizes: np.ndarray) -> Iterator[np.ndarray]:
    """At ever smaller sizes. A quick resize aliases, so it only bridges between careful ones."""
    source, covered = plane, np.full(2, np.inf)
    for size in sizes:
        if covered[0] > QUICK_SHRINK * size[0]:
            covered = np.ceil(size)
            source = shrunk(plane, plane.shape / covered[::-1])
        across, down = (size / covered).tolist()
        yield cv2.resize(source, None, None, across, down, cv2.INTER_CUBIC)


def _padded_spectrum(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    padded, part = np.zeros(shape, np.float32), plane[: shape[0], : shape[1]]
    padded[: len(part), : part.shape[1]] = part
    return cv2.dft(padded, padded)


def _peak(surface: np.ndarray, origin: np.ndarray, reach: np.ndarray) -> tuple[float, np.ndarray]:
    """In standard deviations, and its place across and down from `origin`."""
    first, last = np.floor(origin - reach).astype(int), np.ceil(origin + reach).astype(int)
    rows, columns = (np.arange(first[axis], last[axis] + 1) for axis in (1, 0))
    near = surface.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
    _, highest, _, place = cv2.minMaxLoc(near)
    return highest / (float(near[::3, ::3].std()) + 1e-20), first + place - origin


def _longest_run(flags: np.ndarray) -> tuple[int, int]:
    starts, ends = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    longest = (ends - starts).argmax()
    return int(starts[longest]), int(ends[longest])
