"""Separate sensor noise from the scene, and weigh each pixel by how much it can tell.

The weight is signal strength over local variance. A cell's energy is then both the variance that
it adds to a correlation and the signal that it is expected to carry.
"""

from typing import NamedTuple

import numpy as np

from cgap.compiled import kernel

# Variances in grey levels squared: what any photo has, and what only flat graphics stay below.
VARIANCE_FLOOR = np.float32(2.0)
FLAT_VARIANCE = np.float32(0.02)
# The gain's curve over grey levels; it is about 1 at mid grey.
SHOULDER, BLACK_OFFSET, GAIN = np.float32(25), np.float32(10), np.float32(0.102)


class Noise(NamedTuple):
    """Three float32 maps the size of the window."""

    detail: np.ndarray  # luma minus its blur, in grey levels
    variance: np.ndarray  # of the detail, over 7 x 7 px
    weight: np.ndarray


def split_noise(luma: np.ndarray) -> Noise:
    noise = Noise(*np.empty((3, *luma.shape), np.float32))
    _subtract_blur(luma, noise.detail)
    _weigh(luma, *noise)
    return noise


@kernel
def _mirror(index: int, length: int) -> int:
    return abs(index) if index < length else 2 * length - 2 - index


@kernel
def _mirror_margins(line: np.ndarray, margin: int) -> None:
    for step in range(1, margin + 1):
        line[margin - step] = line[margin + step]
        line[-1 - margin + step] = line[-1 - margin - step]


@kernel
def _subtract_blur(luma: np.ndarray, detail: np.ndarray) -> None:
    side = len(luma)
    line = np.empty(side + 4, np.float32)
    inner = line[2:]
    four, six, scale = np.float32(4), np.float32(6), np.float32(1 / 256)
    for y in range(side):
        a, b, c = luma[_mirror(y - 2, side)], luma[_mirror(y - 1, side)], luma[y]
        d, e = luma[_mirror(y + 1, side)], luma[_mirror(y + 2, side)]
        for x in range(side):
            outer = np.float32(a[x]) + np.float32(e[x])
            inner[x] = outer + four * (np.float32(b[x]) + np.float32(d[x])) + six * np.float32(c[x])
        _mirror_margins(line, 2)
        out = detail[y]
        for x in range(side):
            blur = line[x] + line[x + 4] + four * (line[x + 1] + line[x + 3]) + six * line[x + 2]
            out[x] = np.float32(c[x]) - blur * scale


@kernel
def _weigh(luma: np.ndarray, detail: np.ndarray, variance: np.ndarray, weight: np.ndarray) -> None:
    side = len(luma)
    line = np.empty(side + 6, np.float32)
    inner = line[3:]
    for y in range(side):
        line[:] = 0
        for step in range(-3, 4):
            row = detail[_mirror(y + step, side)]
            for x in range(side):
                inner[x] += row[x] * row[x]
        _mirror_margins(line, 3)
        local = variance[y]
        for x in range(side):
            total = line[x] + line[x + 1] + line[x + 2] + line[x + 3]
            local[x] = (total + line[x + 4] + line[x + 5] + line[x + 6]) * np.float32(1 / 49)
        levels, details, out = luma[y], detail[y], weight[y]
        for x in range(side):
            level = np.float32(levels[x]) - details[x]
            # The fingerprint grows with brightness, until the tone curve flattens and clips.
            headroom = np.float32(255) - level
            gain = GAIN * headroom / (headroom + SHOULDER) * np.sqrt(level + BLACK_OFFSET)
            out[x] = gain * local[x] / ((local[x] + FLAT_VARIANCE) * (local[x] + VARIANCE_FLOOR))
