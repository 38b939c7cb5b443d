"""Tell a sensor's pattern from noise that software adds.

A sensor's pattern correlates at one shift only. Synthetic grain is built from repeated tiles, so
it has echoes at other shifts, and every phone with that software carries it.
"""

import numpy as np
import scipy.fft

from cgap.grouping.fingerprint import Fingerprint, in_frame
from cgap.residuals.cells import to_square

PEAK_RADIUS = 8
# In standard deviations; the highest of half a million chance values is about 5.
LEAST_ECHO = 5.8
SELECTION_BIAS = 2.0
# An echo is about 0.7 of the repeating part, and a repeating part of 0.35 would pass for a sensor.
SYNTHETIC_SHARE = 0.25
# One photo measures its echo less exactly than a whole fingerprint does.
SYNTHETIC_SHARE_OF_A_LINK = 0.35


def echo_share(first: Fingerprint, second: Fingerprint, turn: int) -> float:
    cells = min(first.cells, second.cells)
    return strongest_echo(
        to_square(first.sums.residual[:cells]),
        to_square(in_frame(second.sums.residual, cells, turn)),
    )


def strongest_echo(first: np.ndarray, second: np.ndarray) -> float:
    """For two aligned residuals, as a share of their peak; 0 if none stands out."""
    a, b = scipy.fft.rfft2(first), scipy.fft.rfft2(second)
    # Echoes come in pairs at opposite shifts. The real part adds them, which lowers the noise.
    surface = scipy.fft.irfft2(a.real * b.real + a.imag * b.imag, first.shape)
    peak = float(surface[0, 0])
    near = np.arange(-PEAK_RADIUS, PEAK_RADIUS + 1)
    surface[np.ix_(near, near)] = 0
    # Half a window away, a shift is its own opposite.
    surface[np.ix_(*([0, length // 2] for length in surface.shape))] /= np.sqrt(2)
    deviation = float(surface.std())
    if surface.max() < LEAST_ECHO * deviation:
        return 0.0
    # Both residuals are rough at the same places in a JPEG block, so some shifts scatter more.
    phases = surface.reshape(len(surface) // 8, 8, -1, 8)
    deviations = np.maximum(1.4826 * np.median(np.abs(phases[:64, :, :64]), (0, 2)), deviation)
    echoes = phases.max(axis=(0, 2))
    clear = np.where(echoes > LEAST_ECHO * deviations, echoes - SELECTION_BIAS * deviations, 0)
    return float(clear.max() / max(peak, echoes.max()))


def own_echo_share(fingerprint: Fingerprint) -> float:
    """Of what its members have in common."""
    members = fingerprint.counted
    if len(members) < 2:
        return 0.0
    return echo_share(Fingerprint(members[::2]), Fingerprint(members[1::2]), 0)
