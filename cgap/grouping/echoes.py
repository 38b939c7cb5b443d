"""Tell a sensor's pattern from noise that software adds.

A sensor's pattern correlates at one shift only. Synthetic grain is built from repeated tiles, so
it has echoes at other shifts, and every phone with that software carries it.
"""

import numpy as np
import scipy.fft

from cgap.grouping.fingerprint import Fingerprint, in_frame
from cgap.residuals.cells import to_square

PEAK_RADIUS = 8
# In standard deviations; the highest of a million chance values is about 5.
LEAST_ECHO = 6.5
ECHO_SHARE = 0.35


def has_echo(first: Fingerprint, second: Fingerprint, turn: int) -> bool:
    cells = min(first.cells, second.cells)
    a = scipy.fft.rfft2(to_square(first.sums.residual[:cells]))
    b = scipy.fft.rfft2(to_square(in_frame(second.sums.residual, cells, turn)))
    surface = np.roll(scipy.fft.irfft2(a * b.conj()), (PEAK_RADIUS, PEAK_RADIUS), axis=(0, 1))
    peak = surface[PEAK_RADIUS, PEAK_RADIUS]
    surface[: 2 * PEAK_RADIUS + 1, : 2 * PEAK_RADIUS + 1] = 0
    return bool(surface.max() > max(LEAST_ECHO * surface.std(), ECHO_SHARE * peak))


def is_synthetic(fingerprint: Fingerprint) -> bool:
    """Whether what its members have in common has echoes."""
    members = fingerprint.counted
    return len(members) > 1 and has_echo(Fingerprint(members[::2]), Fingerprint(members[1::2]), 0)
