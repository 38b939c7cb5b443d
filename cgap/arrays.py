"""The detector on NumPy arrays, without files or a case."""

from collections.abc import Iterable

import numpy as np

from cgap.clustering.audit import pooled
from cgap.defaults import FALSE_MATCH_RATE
from cgap.errors import CgapError
from cgap.index.proposals import best_transform
from cgap.matching import comparison, decision
from cgap.matching.comparison import Evidence
from cgap.matching.decision import Decision
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import Transform
from cgap.pipeline import case_thresholds
from cgap.residuals.residual import Residual

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
WHITES = {"uint8": 255, "uint16": 65535, "float32": 1, "float64": 1}


def residual(image: np.ndarray) -> Residual:
    """Of a grey, RGB or RGBA image: uint8, uint16, or floating point from 0 to 1.

    `.values()` gives it as an array. Raises `NotAssessable` if it holds no sensor noise.
    """
    image = np.asarray(image)
    if image.ndim != 2 and image.shape[2:] not in ((3,), (4,)):
        raise CgapError(f"an image is (height, width) or (height, width, 3), not {image.shape}")
    white = WHITES.get(image.dtype.name)
    if not white or (white == 1 and not (image.min(initial=0) >= 0 and image.max(initial=0) <= 1)):
        raise CgapError("an image is uint8, uint16, or floating point from 0 to 1")
    luma = image if image.ndim == 2 else image[..., :3] @ LUMA
    if luma.dtype != np.uint8:
        luma = np.rint(luma * (255 / white))
    return Residual.of(np.ascontiguousarray(luma, np.uint8), fine=True)


def fingerprint(residuals: Iterable[Residual]) -> Fingerprint:
    """Of one camera's photos, at any turns. `.sums.values` gives it as an array."""
    wholes = pooled([Fingerprint.of(one, "camera") for one in residuals])
    if len(wholes) != 1:
        raise CgapError("a fingerprint needs one or more residuals, of photos of one shape")
    return wholes[0]


def compare(
    residual: Residual, fingerprint: Fingerprint, transform: Transform | None = None
) -> Evidence:
    """Without a `transform`, the best turn is taken, at the same scale or resized."""
    transform = transform or best_transform(Fingerprint.of(residual), fingerprint)
    if transform is None:
        raise CgapError("the photo is neither the fingerprint's frame resized nor a part of it")
    return comparison.compare(residual, fingerprint, transform)


def decide(evidence: Evidence, *, false_match_rate: float = FALSE_MATCH_RATE) -> Decision:
    """At the threshold of a small case."""
    return decision.decide(evidence, case_thresholds(1, 1, false_match_rate).match)
