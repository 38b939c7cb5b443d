"""Multi-DS's first pseudo-labels: references vote for their nearest unlabelled photos."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from cgap.errors import CgapError
from cgap.methods.inputs import UNLABELLED, check_labels

_METRICS = ("euclidean", "cityblock", "chebyshev")


def vote_threshold(shots: int) -> int:
    """Return the votes that a photo needs from a camera with `shots` references.

    This is 1.5 sqrt(shots), rounded half up, which gives the paper's 3, 5, 6, 7 and 8 for 5, 10,
    15, 20 and 25 shots. For one shot it gives 2: a majority of the three distances.
    """
    if shots < 1:
        raise CgapError(f"shots must be at least 1, got {shots}")
    return math.floor(1.5 * math.sqrt(shots) + 0.5)


def vote_labels(
    features: NDArray[np.floating],
    labels: ArrayLike,
    *,
    neighbours: int = 10,
    min_votes: int | None = None,
) -> NDArray[np.int64]:
    """Return (n,) pseudo-labels for (n, d) features; -1 for references and photos not chosen.

    `labels` is (n,), with -1 for unlabelled. Each reference votes for its `neighbours` nearest
    unlabelled photos under each of three distances. A camera claims a photo with `min_votes`, by
    default `vote_threshold` of its own reference count. The claim with most votes wins; a tie
    leaves the photo unlabelled.
    """
    labels = check_labels(labels, rows=len(features))
    if neighbours < 1:
        raise CgapError(f"neighbours must be at least 1, got {neighbours}")
    if min_votes is not None and min_votes < 1:
        raise CgapError(f"min_votes must be at least 1, got {min_votes}")
    in_pool = labels == UNLABELLED
    pseudo_labels = np.full_like(labels, UNLABELLED)
    if in_pool.all() or not in_pool.any():
        return pseudo_labels

    pool = features[in_pool]
    cameras = np.unique(labels[~in_pool])
    claims = np.zeros((len(cameras), len(pool)), np.int64)
    for row, camera in enumerate(cameras):
        references = features[labels == camera]
        votes = _count_votes(references, pool, neighbours)
        needed = vote_threshold(len(references)) if min_votes is None else min_votes
        claims[row] = np.where(votes >= needed, votes, 0)
    best = claims.max(axis=0)
    is_won = (best > 0) & ((claims == best).sum(axis=0) == 1)
    pseudo_labels[in_pool] = np.where(is_won, cameras[claims.argmax(axis=0)], UNLABELLED)
    return pseudo_labels


def _count_votes(
    references: NDArray[np.floating], pool: NDArray[np.floating], neighbours: int
) -> NDArray[np.int64]:
    distances = np.concatenate([cdist(references, pool, metric) for metric in _METRICS])
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :neighbours]
    return np.bincount(nearest.ravel(), minlength=len(pool))
