"""The conventions for photos and labels that every method shares."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cgap.errors import CgapError

UNLABELLED = -1


def check_rgb(photo: NDArray[np.uint8], *, min_side: int = 1) -> None:
    """Raise `CgapError` unless `photo` is (H, W, 3) uint8, at least `min_side` px each way."""
    if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3:
        raise CgapError(f"expected (H, W, 3) uint8 RGB, got {photo.shape} {photo.dtype}")
    height, width = photo.shape[:2]
    if min(height, width) < min_side:
        raise CgapError(f"expected at least {min_side} px a side, got {width}x{height}")


def check_labels(labels: ArrayLike, *, rows: int) -> NDArray[np.int64]:
    """Return a (rows,) copy of integer camera labels, in which -1 marks an unlabelled photo."""
    labels = np.asarray(labels)
    if labels.shape != (rows,):
        raise CgapError(f"expected {rows} labels, one per photo, got shape {labels.shape}")
    if not np.issubdtype(labels.dtype, np.integer):
        raise CgapError(f"labels must be integers, with -1 for unlabelled, not {labels.dtype}")
    return labels.astype(np.int64)
