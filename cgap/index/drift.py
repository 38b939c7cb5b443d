"""Propose how far a stabiliser, the focus or the fusion of frames has moved a photo.

They shift and magnify it a little. Within a tile that is only a shift, so the tiles are correlated
once, and every trial adds up their surfaces.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
import scipy.fft

from cgap.caching import BoundedCache
from cgap.compiled import kernel
from cgap.index.proposals import Proposal
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import Transform, aligned

TILE = 128
MOST_MAGNIFICATION = 0.006
# In grid values.
MOST_SHIFT, SINC_REACH = 3, 3
FINENESS = 4  # trials for each grid value

_spectra = BoundedCache(64 << 20)


def drifts(photo: Fingerprint, camera: Fingerprint, zoom: float = 1.0) -> Iterator[Proposal]:
    """Of a whole frame, both ways up. `zoom` is by how much it is thought to be magnified."""
    for start in aligned(photo.frame, camera.frame):
        if start.rotation < 2 and min(camera.frame.shape) >= 2 * TILE:
            yield _best(photo, camera, start.magnified(zoom))


def _best(photo: Fingerprint, camera: Fingerprint, start: Transform) -> Proposal:
    frame, values = camera.frame, photo.summary.levels().values()
    counts = np.array(frame.shape) // TILE
    centres = (np.indices(counts).reshape(2, -1).T - (counts - 1) / 2) * TILE
    # From one trial to the next, the outer tiles move by under half a value.
    stride = 0.4 / np.abs(centres).max()
    reach = round(MOST_MAGNIFICATION / stride)
    growths = stride * np.arange(-reach, reach + 1)
    moves = np.rint(FINENESS * np.multiply.outer(growths, centres)).astype(np.intp)
    own = _tile_spectra(start.warp(photo.frame, frame).values(values))
    fixed = _spectra.get(camera.key, lambda: _tile_spectra(camera.summary.levels().values()).conj())
    found = []
    for turn, spectra in ((0, own), (2, own[::-1].conj())):
        # Conjugating turns a tile around its first value, not around its middle.
        reach = int(np.abs(moves).max()) + FINENESS * MOST_SHIFT
        surfaces = _near_zero(spectra * fixed, reach, turn // 2)
        scores = _added_up(surfaces, moves, FINENESS * MOST_SHIFT)
        trial, *place = np.unravel_index(scores.argmax(), scores.shape)
        scale = 1 + float(growths[trial])
        shift = (MOST_SHIFT - np.array(place[::-1]) / FINENESS) * frame.step / scale
        drift = Transform(turn, (scale, scale), tuple(shift.tolist()))
        found.append(Proposal(start.then(drift), float(scores.max()), scores.size))
    return max(found, key=lambda one: one.score)


def _tile_spectra(plane: np.ndarray) -> np.ndarray:
    rows, columns = np.array(plane.shape) // TILE
    top, left = np.array(plane.shape) % TILE // 2
    middle = plane[top : top + rows * TILE, left : left + columns * TILE]
    tiles = middle.reshape(rows, TILE, columns, TILE).swapaxes(1, 2)
    return scipy.fft.rfft2(tiles).reshape(rows * columns, TILE, -1)


def _near_zero(spectra: np.ndarray, reach: int, origin: int) -> np.ndarray:
    """Each tile's surface within `reach` trials of `origin`, in deviations of their sum."""
    shifts, finer = _interpolation(reach)
    shifts = shifts + origin
    deviation = np.linalg.norm(spectra.view(np.float32)) * np.float32(2**0.5 / TILE**2)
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
