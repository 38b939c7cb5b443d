"""Propose a transform that lies near a given one, such as where a stabiliser has moved a photo.

Within a tile, a slight magnification or tilt is only a shift. So the tiles are correlated once, and
every trial adds up their surfaces.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from math import degrees
from typing import NamedTuple

import numpy as np
import scipy.fft

from cgap.caching import BoundedCache
from cgap.compiled import kernel
from cgap.index.proposals import Proposal
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import Transform, aligned

TILE = 128
FINENESS = 4  # trials for each grid value
SINC_REACH = 3
# In grid values: how far the outer tiles move from one magnification, or angle, to the next.
STRIDE = 0.4
MOST_MAGNIFICATION, MOST_SHIFT = 0.006, 3

_spectra = BoundedCache(64 << 20)


class Reach(NamedTuple):
    """In trials, either way."""

    shift: int
    scale: int
    angle: int = 0


def drifts(photo: Fingerprint, camera: Fingerprint, zoom: float = 1.0) -> Iterator[Proposal]:
    """What a stabiliser, the focus or the fusion of frames does to a whole frame, either way up.

    `zoom` is by how much it is thought to be magnified.
    """
    shape = camera.frame.shape
    reach = Reach(FINENESS * MOST_SHIFT, round(MOST_MAGNIFICATION * (shape[1] - TILE) / 2 / STRIDE))
    for start in aligned(photo.frame, camera.frame):
        if start.rotation < 2 and shape[0] >= 2 * TILE:
            yield refined(photo, camera, start.magnified(zoom), reach, turns=(0, 2))


def refined(
    photo: Fingerprint,
    camera: Fingerprint,
    start: Transform,
    reach: Reach,
    turns: tuple[int, ...] = (0,),
) -> Proposal:
    """`turns` are 0 or 2, beyond that of `start`."""
    frame = camera.frame
    side = min(TILE, frame.shape[0] // 2)
    counts = np.array(frame.shape) // side
    centres = (np.indices(counts).reshape(2, -1).T - (counts - 1) / 2) * side
    steps = list(product(*(range(-most, most + 1) for most in (reach.scale, reach.angle))))
    trials = np.array(steps) * (STRIDE / np.abs(centres).max())
    moves = np.tensordot(trials, [centres, centres[:, ::-1] * (-1, 1)], 1)
    moves = np.rint(FINENESS * moves).astype(np.intp)

    def spectra_of(plane: np.ndarray) -> np.ndarray:
        top, left = np.array(plane.shape) % side // 2
        middle = plane[top : top + counts[0] * side, left : left + counts[1] * side]
        tiles = middle.reshape(counts[0], side, counts[1], side).swapaxes(1, 2)
        return scipy.fft.rfft2(tiles).reshape(len(centres), side, -1)

    own = spectra_of(start.warp(photo.frame, frame).values(photo.summary.levels().values()))
    fixed = _spectra.get(camera.key, lambda: spectra_of(camera.summary.levels().values()).conj())
    found = []
    for turn in turns:
        # Conjugating turns a tile around its first value, which is one off its middle.
        cross = (own[::-1].conj() if turn else own) * fixed
        surfaces = _near_zero(cross, int(np.abs(moves).max()) + reach.shift, turn // 2)
        scores = _added_up(surfaces, moves, reach.shift)
        trial, *place = np.unravel_index(scores.argmax(), scores.shape)
        growth, angle = trials[trial].tolist()
        shift = (reach.shift - np.array(place[::-1])) / FINENESS * frame.step
        drift = Transform(turn, (1 + growth,) * 2, tuple(shift.tolist()), angle=degrees(angle))
        found.append(Proposal(start.then(drift), float(scores.max()), scores.size))
    return max(found, key=lambda one: one.score)


def _near_zero(spectra: np.ndarray, reach: int, origin: int) -> np.ndarray:
    """Each tile's surface within `reach` trials of `origin`, in deviations of their sum."""
    shifts, finer = _interpolation(reach)
    shifts = shifts + origin
    values = spectra.shape[1] ** 2
    deviation = np.linalg.norm(spectra.view(np.float32)) * np.float32(2**0.5 / values)
    rows = scipy.fft.ifft(spectra, axis=1, overwrite_x=True)[:, shifts]
    return finer @ (scipy.fft.irfft(rows)[..., shifts] / (deviation + np.float32(1e-20))) @ finer.T


@cache
def _interpolation(reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The whole shifts that are needed, and their weights for each trial."""
    most = reach // FINENESS + SINC_REACH
    shifts = np.arange(-most, most + 1)
    distances = np.arange(-reach, reach + 1)[:, None] / FINENESS - shifts
    return shifts, np.sinc(distances).astype(np.float32)


@kernel
def _added_up(surfaces: np.ndarray, moves: np.ndarray, reach: int) -> np.ndarray:
    """For each trial, the surfaces, each moved as that trial moves its tile."""
    side, first = 2 * reach + 1, surfaces.shape[1] // 2 - reach
    totals = np.zeros((len(moves), side, side), np.float32)
    for tile in range(len(surfaces)):
        for trial in range(len(moves)):
            top, left = first + moves[trial, tile, 0], first + moves[trial, tile, 1]
            for y in range(side):
                row, out = surfaces[tile, top + y, left:], totals[trial, y]
                for x in range(side):
                    out[x] += row[x]
    return totals
