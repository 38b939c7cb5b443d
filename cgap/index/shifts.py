"""Propose where in a camera's frame a crop lies."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from cgap.index.proposals import Proposal
from cgap.matching.echoes import CrossCorrelation
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import TURNS, Transform, swapped
from cgap.residuals.grid import Frame

PEAKS = 4
# A RAW file's frame is larger than its camera's JPEGs by no more than this share.
RAW_BORDER = 0.04


def crop_turns(photo: Frame, frame: Frame) -> list[int]:
    most = np.multiply(frame, 1 + RAW_BORDER)
    return [turn for turn in range(TURNS) if all(swapped(photo, turn) <= most) and photo != frame]


def crops(photo: Fingerprint, camera: Fingerprint) -> Iterator[Proposal]:
    """For each turn, the best place at the camera's own scale."""
    for turn in crop_turns(photo.frame, camera.frame):
        room = np.abs(np.subtract(camera.frame, swapped(photo.frame, turn)))
        # With odd room, the middle lies between two pixels.
        middle = Transform(turn, shift=tuple((room % 2 / 2).tolist()))
        yield _best_shift(photo, camera, middle, room / 2)


def _best_shift(
    photo: Fingerprint, camera: Fingerprint, start: Transform, reach: np.ndarray
) -> Proposal:
    """To the pixel, within `reach` pixels across and down."""
    laid = start.warp(photo.frame, camera.frame).values(photo.summary.levels().values())
    cross = CrossCorrelation(camera.summary.levels().values(), laid)
    step, reach = np.array(camera.frame.step[::-1]), np.ceil(reach[::-1])
    spans = [np.arange(-most, most + 1) for most in np.ceil(reach / step).astype(int)]
    allowed = cross.surface.take(spans[0], 0, mode="wrap").take(spans[1], 1, mode="wrap")
    best = np.argpartition(-allowed.ravel(), min(PEAKS, allowed.size) - 1)[:PEAKS]
    peaks = np.column_stack(
        [s[n] for s, n in zip(spans, np.divmod(best, allowed.shape[1]), strict=True)]
    )
    around = ceil(step.max() / 2)
    nearby = np.indices((2 * around + 1,) * 2).reshape(2, -1).T - around
    pixels = (np.rint(peaks * step)[:, None] + nearby).reshape(-1, 2).clip(-reach, reach)
    scores = cross.at(pixels / step)
    shift = tuple((pixels[scores.argmax(), ::-1] + start.shift).tolist())
    return Proposal(start._replace(shift=shift), float(scores.max()), int((2 * reach + 1).prod()))
