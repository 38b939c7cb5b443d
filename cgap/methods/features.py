"""The 834 Multi-DS features of a crop, and their scikit-learn transformer."""

from collections.abc import Iterable
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from cgap.errors import CgapError
from cgap.methods.cfa import CFA_FEATURE_COUNT, cfa_features
from cgap.methods.lbp import LBP_FEATURE_COUNT, lbp_features

FEATURE_COUNT = CFA_FEATURE_COUNT + LBP_FEATURE_COUNT

Family = Literal["cfa", "lbp", "multi"]
_COLUMNS = {
    "cfa": slice(0, CFA_FEATURE_COUNT),
    "lbp": slice(CFA_FEATURE_COUNT, FEATURE_COUNT),
    "multi": slice(0, FEATURE_COUNT),
}


def multi_ds_features(crop: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return (834,): 480 CFA then 354 LBP features of (H, W, 3) uint8 RGB, 64 px a side or more."""
    return np.concatenate([cfa_features(crop), lbp_features(crop)])


def select_family(features: ArrayLike, family: Family) -> NDArray[np.float64]:
    """Return the columns of `family` from (n, 834) features, as the classifiers compare them.

    Variances and histogram shares are replaced by their square roots, which shortens their tails.
    """
    if family not in _COLUMNS:
        raise CgapError(f"unknown feature family {family!r}; choose from {', '.join(_COLUMNS)}")
    matrix = np.array(features, dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[1] != FEATURE_COUNT or len(matrix) == 0:
        raise CgapError(f"expected (n, {FEATURE_COUNT}) Multi-DS features, got {matrix.shape}")
    long_tailed = matrix[:, CFA_FEATURE_COUNT // 2 :]
    if not np.isfinite(matrix).all() or (long_tailed < 0).any():
        raise CgapError("features must be finite and unscaled, as `multi_ds_features` gives them")
    np.sqrt(long_tailed, out=long_tailed)
    return matrix[:, _COLUMNS[family]]


class MultiDSFeatures(TransformerMixin, BaseEstimator):
    """Turn n uint8 RGB crops, of any sizes, into an (n, 834) float32 matrix. Needs no fitting."""

    def fit(self, X: Iterable[NDArray[np.uint8]], y: object = None) -> Self:
        return self

    def transform(self, X: Iterable[NDArray[np.uint8]]) -> NDArray[np.float32]:
        rows = [multi_ds_features(crop) for crop in X]
        return np.array(rows, dtype=np.float32).reshape(-1, FEATURE_COUNT)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
