"""Algorithm 1 of CGAP-HBSA as published: pseudo-labels from the NCC of noise residuals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cgap.errors import CgapError
from cgap.methods.correlation import unit_vectors
from cgap.methods.inputs import UNLABELLED, check_labels, check_rgb
from cgap.methods.prnu import noise_residual

PAPER_SIDE = 224


@dataclass(frozen=True)
class Expansion:
    """What Algorithm 1 added. Arrays are (n,), and -1 (NaN in `ncc`) where it added nothing."""

    pseudo_labels: NDArray[np.int64]
    reference: NDArray[np.int64]
    """The row of the reference that gave the label."""
    ncc: NDArray[np.float64]
    added_in_pass: NDArray[np.int64]
    """Counted from 1."""


def central_crop(photo: NDArray[np.uint8], *, side: int = PAPER_SIDE) -> NDArray[np.uint8]:
    """Return a view of the central (side, side, 3) pixels of a (H, W, 3) uint8 RGB photo."""
    check_rgb(photo, min_side=side)
    top, left = (photo.shape[0] - side) // 2, (photo.shape[1] - side) // 2
    return photo[top : top + side, left : left + side]


def paper_residual(photo: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return the (224, 224) noise residual of the centre of a (H, W, 3) uint8 RGB photo."""
    return noise_residual(central_crop(photo))


def expand_labels(
    residuals: NDArray[np.floating],
    labels: ArrayLike,
    *,
    candidates: int = 100,
    threshold: float = 0.1,
    passes: int | None = 1,
    seed: int = 0,
) -> Expansion:
    """Pseudo-label (n, H, W) residuals; `labels` is (n,), with -1 for unlabelled.

    In a pass each reference draws `candidates` (the paper's k) photos from the pool, and takes
    the best one out if its NCC is above `threshold` (T). It ends after `passes` passes (None for
    no limit), after a pass that adds nothing, or once the pool holds fewer than `candidates`.
    """
    labels = check_labels(labels, rows=len(residuals))
    if candidates < 1:
        raise CgapError(f"candidates must be at least 1, got {candidates}")
    if passes is not None and passes < 1:
        raise CgapError(f"passes must be at least 1, got {passes}")
    vectors = unit_vectors(residuals)
    pool = np.flatnonzero(labels == UNLABELLED)
    references = np.flatnonzero(labels != UNLABELLED)
    pseudo_labels, source, added_in_pass = np.full((3, len(labels)), UNLABELLED, np.int64)
    ncc = np.full(len(labels), np.nan)
    rng = np.random.default_rng(seed)

    # Every pass but the last shrinks the pool, so its size bounds their number.
    for current_pass in range(1, (passes or len(pool)) + 1):
        size_before = len(pool)
        for reference in references:
            if len(pool) < candidates:
                break
            drawn = rng.choice(pool, candidates, replace=False)
            scores = np.array([vectors[photo] @ vectors[reference] for photo in drawn])
            if scores.max() > threshold:
                best = drawn[scores.argmax()]
                pseudo_labels[best], source[best] = labels[reference], reference
                ncc[best], added_in_pass[best] = scores.max(), current_pass
                pool = pool[pool != best]
        if len(pool) == size_before:
            break
    return Expansion(pseudo_labels, source, ncc, added_in_pass)
