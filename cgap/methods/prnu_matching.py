"""Plain PRNU matching: the nearest fingerprint by NCC, and a match by PCE."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cgap.errors import CgapError
from cgap.methods.correlation import unit_vectors, zero_shift_pce


@dataclass(frozen=True)
class PrnuMatches:
    """Per photo, the index of the nearest fingerprint and the scores against it; all (n,)."""

    nearest: NDArray[np.int64]
    ncc: NDArray[np.float64]
    pce: NDArray[np.float64]
    is_match: NDArray[np.bool_]


def match_fingerprints(
    residuals: NDArray[np.floating],
    intensities: NDArray[np.floating],
    fingerprints: NDArray[np.floating],
    *,
    pce_threshold: float = 60.0,
) -> PrnuMatches:
    """Compare (n, H, W) residuals with (cameras, H, W) fingerprints, at zero shift.

    Sensor noise grows with light, so each fingerprint is first multiplied by the photo's
    intensity, also (n, H, W). A photo matches its nearest camera at a PCE above `pce_threshold`.
    """
    if len(fingerprints) == 0:
        raise CgapError("matching needs at least one fingerprint")
    if residuals.shape != intensities.shape or residuals.shape[1:] != fingerprints.shape[1:]:
        raise CgapError(
            f"residuals {residuals.shape}, intensities {intensities.shape} and "
            f"fingerprints {fingerprints.shape} do not cover the same pixels"
        )
    nearest = np.empty(len(residuals), np.int64)
    ncc, pce = np.empty((2, len(residuals)))
    for photo, (residual, luma) in enumerate(zip(residuals, intensities, strict=True)):
        expected = fingerprints * luma
        scores = unit_vectors(expected) @ unit_vectors(residual[None])[0]
        best = scores.argmax()
        nearest[photo], ncc[photo] = best, scores[best]
        pce[photo] = zero_shift_pce(residual, expected[best])
    return PrnuMatches(nearest, ncc, pce, pce > pce_threshold)
