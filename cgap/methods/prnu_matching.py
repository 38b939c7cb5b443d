"""Plain PRNU matching: the nearest fingerprint by NCC, and a match by PCE."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cgap.errors import CgapError
from cgap.methods.correlation import unit_vectors, zero_shift_pce


@dataclass(frozen=True)
class PrnuMatches:
    """Per photo, the index of the nearest fingerprint and the scores against it, all (n,)."""

    nearest: NDArray[np.int64]
    ncc: NDArray[np.float64]
    pce: NDArray[np.float64]
    is_match: NDArray[np.bool_]
    each_ncc: NDArray[np.float64]  # (n, cameras)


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
    scores = _ncc_with_lit_fingerprints(residuals, intensities, fingerprints)
    nearest = scores.argmax(axis=1)
    pce = np.array(
        [
            zero_shift_pce(residual, fingerprints[best] * luma)
            for residual, luma, best in zip(residuals, intensities, nearest, strict=True)
        ]
    )
    return PrnuMatches(nearest, scores.max(axis=1), pce, pce > pce_threshold, scores)


def _ncc_with_lit_fingerprints(
    residuals: NDArray[np.floating],
    intensities: NDArray[np.floating],
    fingerprints: NDArray[np.floating],
) -> NDArray[np.float64]:
    """Return the (n, cameras) NCC of W with I K, from matrix products that never form I K."""
    gains = fingerprints.reshape(len(fingerprints), -1).astype(np.float32, copy=False)
    pixels = gains.shape[1]
    lumas = intensities.reshape(len(intensities), pixels).astype(np.float32, copy=False)
    energy = (lumas**2 @ (gains**2).T).astype(np.float64) - (lumas @ gains.T) ** 2 / pixels
    return (unit_vectors(residuals) * lumas) @ gains.T / np.sqrt(np.where(energy > 0, energy, 1))
