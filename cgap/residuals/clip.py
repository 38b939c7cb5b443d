"""One residual for a clip: the sum over its frames, each weighted by the bits that it was given."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from cgap.errors import NotAssessable
from cgap.reading.video import VideoFrame
from cgap.residuals.content import check_noise
from cgap.residuals.filter import Filtered, local_spectral_filter
from cgap.residuals.grid import Frame, block_means
from cgap.residuals.registration import TILE, Anchor, Pose
from cgap.residuals.residual import Residual, frame_of, on_grid
from cgap.residuals.spectrum import HALF_FREQUENCY, whiten

# What a camera spends on a photo. Frames hold no more noise than their bits can code.
PHOTO_BITS_PER_PIXEL = 2
# In cycles a pixel. A codec keeps little of the noise above it.
CODED_FREQUENCY = 0.25
TRIAL_FRAMES, FEWEST_MOVED, MOST_REGISTERED = 6, 2, 20
# The predictor reads a block's signal off its energy, to a power of 1.25. With its energy raised
# to this power of their number, frames are expected to score as that many photos would.
ENERGY_POWER = 2 / 3
NEIGHBOURHOOD = (5, 5)  # in blocks


class Exposure(NamedTuple):
    plane: np.ndarray  # on the grid; float16, as all are held at once
    weight: float  # in bits a pixel


Placed = list[tuple[Exposure, Pose]]


def clip_residual(frames: Iterable[VideoFrame], *, fine: bool = False) -> Residual:
    """A stabilised clip's lies where the sensor does at its start. Raises `NotAssessable`."""
    first, exposures = _usable(frames)
    frame, _ = frame_of(first)
    plane, filtered = _mean(_registered(exposures, frame))
    across, down = (step * CODED_FREQUENCY / HALF_FREQUENCY for step in frame.step)
    whitened = whiten(filtered.values, (across, down))
    # Removing a tile would start again from one frame. Whitening has cleared its frequencies.
    rows, columns = map(np.zeros_like, whitened.line_scores)
    unrepeated = whitened._replace(line_scores=(rows, columns))
    residual = Residual.assemble(first, plane, filtered, unrepeated, fine=fine)
    return replace(residual, is_clip=True)


def _usable(frames: Iterable[VideoFrame]) -> tuple[np.ndarray, list[Exposure]]:
    """The first one's luma, and the frames of its size. Some of them must hold noise."""
    first, exposures, causes = None, [], []
    for luma, coded_bytes in frames:
        first = luma if first is None else first
        if luma.shape == first.shape:
            plane = on_grid(luma, *frame_of(luma)).astype(np.float16)
            exposures.append(Exposure(plane, 8 * coded_bytes / luma.size))
            try:
                check_noise(luma)
            except NotAssessable as error:
                causes.append(error)
    if len(causes) == len(exposures):
        raise NotAssessable(f"too little signal in the clip's frames: {causes[-1]}")
    assert first is not None
    return first, exposures


def _registered(exposures: Sequence[Exposure], frame: Frame) -> Placed:
    """All as they lie, or those that can be placed if a trial shows a stabiliser at work."""
    as_they_lie = [(exposure, Pose()) for exposure in exposures]
    if len(exposures) <= FEWEST_MOVED or min(frame.shape) < TILE:
        return as_they_lie

    def whitened(number: int) -> tuple[np.ndarray, np.ndarray]:
        plane = exposures[number].plane.astype(np.float32)
        return plane, whiten(local_spectral_filter(plane).values, frame.step).values

    best, *others = sorted(range(len(exposures)), key=lambda number: -exposures[number].weight)
    anchor = Anchor(*whitened(best))
    found = {number: anchor.locate(*whitened(number)) for number in others[:TRIAL_FRAMES]}
    poses = {number: pose for number, pose in found.items() if pose}
    steady = list(poses.values()).count(Pose())
    if len(poses) - steady < max(FEWEST_MOVED, steady + 1):
        return as_they_lie
    for number in others[TRIAL_FRAMES:MOST_REGISTERED]:
        if pose := anchor.locate(*whitened(number)):
            poses[number] = pose
    if 0 not in (best, *poses):
        for number in list(poses)[:TRIAL_FRAMES]:
            anchor.add(*whitened(number), poses[number])
        if pose := anchor.locate(*whitened(0)):
            poses[0] = pose
    poses[best] = Pose()
    # A stabiliser starts from the middle of the sensor, and keeps returning there.
    middle = poses.get(0) or Pose(*np.mean(list(poses.values()), axis=0).tolist())
    return [(exposures[number], pose.relative_to(middle)) for number, pose in poses.items()]


def _mean(placed: Placed) -> tuple[np.ndarray, Filtered]:
    """The mean plane shows whatever stands still, and so whatever content the residual holds."""
    sums: list[np.ndarray] = []
    for exposure, pose in placed:
        terms = _terms(exposure.plane.astype(np.float32), pose)
        sums = sums or [np.zeros_like(term) for term in terms]
        for total, term in zip(sums, terms, strict=True):
            cv2.scaleAdd(term, exposure.weight, total, total)
    bits = [exposure.weight for exposure, _ in placed]
    weights = np.maximum(sums[0], min(bits))
    plane, values = (total / weights for total in sums[1:3])
    energy, noise = (total / block_means(weights) for total in sums[3:])
    gain = _gain(energy, block_means(np.square(values)), sum(bits) / PHOTO_BITS_PER_PIXEL)
    return plane, Filtered(values * cv2.resize(gain, values.shape[::-1]), noise)


def _terms(plane: np.ndarray, pose: Pose) -> tuple[np.ndarray, ...]:
    """What a frame covers, its plane and its residual; for each block, its energy and noise."""
    values, noise = local_spectral_filter(plane)
    covered, plane, values = map(pose.undo, (np.ones_like(plane), plane, values))
    return covered, plane, values, block_means(np.square(values)), noise * block_means(covered)


def _gain(of_frames: np.ndarray, of_mean: np.ndarray, most_photos: float) -> np.ndarray:
    """From the blocks' energies. Frames that repeat one another's noise count as one picture."""
    independent = cv2.blur(of_frames, NEIGHBOURHOOD) / (cv2.blur(of_mean, NEIGHBOURHOOD) + 1e-9)
    independent = np.maximum(independent, 1)
    return np.sqrt(independent * np.minimum(independent, max(most_photos, 1)) ** ENERGY_POWER)
