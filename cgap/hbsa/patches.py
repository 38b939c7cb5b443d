"""From windows of photos to the network's input.

A window is an HxWx3 uint8 array whose corner lies on a multiple of 16 in its photo. Patches start
on multiples of 16 too, so the colour filter and the JPEG blocks have one phase in all of them.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from cgap.errors import CgapError
from cgap.hbsa.settings import ALIGNMENT, MIN_WORKER_BATCH, Recipe

Pixels = NDArray[np.uint8]
Batch = tuple[Pixels, NDArray[np.int64]]

_LUMA_WEIGHTS = (0.299, 0.587, 0.114)


class PatchSampler:
    """Training batches in which classes are even, however many windows each has.

    All workers draw the same whole batch from the seed and the step, and each cuts its share.
    """

    def __init__(
        self,
        windows: Sequence[Pixels],
        labels: ArrayLike,
        recipe: Recipe,
        *,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        labels = np.asarray(labels)
        if len(windows) == 0:
            raise CgapError("there are no photos to train on")
        if labels.shape != (len(windows),) or labels.dtype.kind not in "iu":
            raise CgapError(f"{len(windows)} windows need {len(windows)} integer labels")
        if not 0 <= rank < world_size:
            raise CgapError(f"there is no rank {rank} among {world_size} workers")
        if recipe.batch < MIN_WORKER_BATCH * world_size:
            raise CgapError(
                f"a batch of {recipe.batch} is too small for {world_size} workers: "
                f"each needs at least {MIN_WORKER_BATCH} patches"
            )
        for window in windows:
            _check_window(window)
        self.labels = labels.astype(np.int64)
        self._windows = windows
        self._recipe = recipe
        self._share = slice(rank, None, world_size)
        self._members = [np.flatnonzero(labels == label) for label in np.unique(labels)]

    def batch(self, step: int) -> Batch:
        """This worker's (n, patch, patch, 3) pixels and (n,) labels for a step."""
        recipe = self._recipe
        random = np.random.default_rng([recipe.seed, step])
        classes = np.resize(random.permutation(len(self._members)), recipe.batch)
        draws = random.random((recipe.batch, 3))
        chosen, patches = [], []
        for drawn, (member, *place) in zip(classes[self._share], draws[self._share], strict=True):
            index = _pick(self._members[drawn], member)
            window = self._windows[index]
            top, left = (_pick(_starts(window.shape[axis], recipe), place[axis]) for axis in (0, 1))
            chosen.append(index)
            patches.append(_cut(window, top, left, recipe.patch))
        return np.stack(patches), self.labels[chosen]


def patch_grid(window: Pixels, recipe: Recipe) -> Pixels:
    """The (n, patch, patch, 3) patches that stand for a window at inference, spread evenly."""
    _check_window(window)
    tops, lefts = (_grid_starts(extent, recipe) for extent in window.shape[:2])
    return np.stack([_cut(window, top, left, recipe.patch) for top in tops for left in lefts])


def network_input(patches: Tensor, recipe: Recipe, channels: int) -> Tensor:
    """(n, side, side, 3) uint8 patches as channels-last (n, channels, side, side) floats in ±2.

    Runs on the device of `patches`, so only bytes have to cross to a GPU.
    """
    pixels = patches.float()
    if channels == 1:
        red, green, blue = (pixels[..., i, None] * share for i, share in enumerate(_LUMA_WEIGHTS))
        pixels = red + green + blue
    if recipe.high_pass:
        # Unclipped, a scene edge is tens of times stronger than the camera's traces.
        detail = pixels - _blur(_blur(pixels, 1), 2)
        pixels = detail.clamp_(-recipe.clip, recipe.clip).mul_(2 / recipe.clip)
    else:
        pixels = pixels * (4 / 255) - 2
    return pixels.permute(0, 3, 1, 2)


def _blur(pixels: Tensor, axis: int) -> Tensor:
    """Filter with [1, 2, 1] / 4, mirroring at the border."""
    size = pixels.shape[axis]
    padded = torch.cat([pixels.narrow(axis, 1, 1), pixels, pixels.narrow(axis, size - 2, 1)], axis)
    neighbours = padded.narrow(axis, 0, size) + padded.narrow(axis, 2, size)
    return neighbours.add_(pixels, alpha=2).mul_(0.25)


def _check_window(window: Pixels) -> None:
    if window.dtype != np.uint8 or window.shape[2:] != (3,) or window.size == 0:
        raise CgapError(f"a window must be HxWx3 uint8, not {window.shape} {window.dtype}")


def _pick(options: NDArray[np.intp], draw: float) -> int:
    return int(options[int(draw * len(options))])


def _starts(extent: int, recipe: Recipe) -> NDArray[np.intp]:
    """Every offset along one side at which a patch may start."""
    slack = max(extent - recipe.patch, 0)
    if recipe.placement == "centre":
        return np.array([slack // 2])
    return np.arange(0, slack + 1, ALIGNMENT)


def _grid_starts(extent: int, recipe: Recipe) -> NDArray[np.intp]:
    starts = _starts(extent, recipe)
    count = min(recipe.grid, len(starts), max(round(extent / recipe.patch), 1))
    if count == 1:
        return starts[[len(starts) // 2]]
    return starts[np.linspace(0, len(starts) - 1, count).round().astype(np.intp)]


def _cut(window: Pixels, top: int, left: int, side: int) -> Pixels:
    patch = window[top : top + side, left : left + side]
    for axis, extent in enumerate(patch.shape[:2]):
        if extent < side:
            # Repeating whole macroblocks keeps the phase, which mirroring would not.
            period = extent - extent % ALIGNMENT or extent
            patch = patch.take(np.arange(side) % period, axis)
    return patch
