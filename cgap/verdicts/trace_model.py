"""A linear discriminant over processing traces: which known camera's pipeline made a photo?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cgap.residuals.traces import FAMILIES

SHRINKAGE = 2.0
# Traces are far from independent Gaussians, so raw log-likelihoods are overconfident. They are
# measured in units of the typical distance between cameras instead.
SHARPNESS = 20.0
# Another scene or setting can move traces far, so large distances count only logarithmically.
TAIL = 3.0


@dataclass(frozen=True)
class TraceModel:
    projection: np.ndarray  # (traces, cameras)
    offset: np.ndarray  # (cameras,)

    @classmethod
    def fit(cls, cameras: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> Self:
        """Each array holds the traces of one sensor; `others` only show how traces vary."""
        sets = [traces.astype(np.float64) for traces in (*cameras, *others)]
        everything = np.concatenate(sets)
        scale = _feature_scale(everything)
        centre = everything.mean(axis=0)
        means = np.stack(
            [(traces.mean(axis=0) - centre) * scale for traces in sets[: len(cameras)]]
        )
        # Large sets would otherwise decide alone what counts as variation.
        deviations = np.concatenate(
            [(traces - traces.mean(axis=0)) * scale / len(traces) ** 0.25 for traces in sets]
        )
        covariance = deviations.T @ deviations
        covariance *= len(covariance) / (np.trace(covariance) + 1e-9)
        covariance += SHRINKAGE * np.eye(len(covariance))
        directions = np.linalg.solve(covariance, means.T)
        offset = -0.5 * np.einsum("ct,tc->c", means, directions)
        between = max(-2 * float(offset.mean()), 1e-9)
        projection = directions * scale[:, None]
        factor = SHARPNESS / between
        offset -= centre @ projection
        return cls((projection * factor).astype(np.float32), (offset * factor).astype(np.float32))

    def log_probabilities(self, traces: np.ndarray) -> np.ndarray:
        """(photos, cameras), for traces shaped (photos, traces)."""
        logits = np.einsum("pt,tc->pc", traces.astype(np.float32), self.projection) + self.offset
        distances = np.logaddexp.reduce(logits, axis=1, keepdims=True) - logits
        return -TAIL * np.log1p(distances / TAIL)


def _feature_scale(traces: np.ndarray) -> np.ndarray:
    """Standardise each feature, and keep long families from outvoting short ones."""
    families = np.split(traces.std(axis=0), np.cumsum(list(FAMILIES.values()))[:-1])
    return np.concatenate(
        [1 / (spread + 0.1 * spread.mean() + 1e-6) / len(spread) ** 0.25 for spread in families]
    )
