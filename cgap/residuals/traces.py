"""Processing traces: what demosaicing, sharpening and JPEG leave in the pixels.

They tell camera models apart, not bodies, so they feed `closest` and never a match.
"""

import cv2
import numpy as np
import scipy.fft

from cgap.compiled import kernel
from cgap.reading.decoding import Window
from cgap.residuals.compression import coefficient_sizes

VARIANCE_FLOOR = 2.0
LEVELS = 5
# Of the coefficients' sizes, only the smaller ones are told apart.
QUARTERS = 128
LOW_FREQUENCIES = [1, 2, 3, 4, 8, 9, 10, 11, 16, 17, 18, 24, 25, 27, 36]
_SIZES = (np.arange(QUARTERS) + 0.5) / 4
_RANGES = np.array(
    [(a < _SIZES) & (b > _SIZES) for a, b in ((0, 1.5), (1.5, 2.5), (2.5, 3.5), (3.5, 5.5))]
)
_COMBS = np.cos(2 * np.pi * _SIZES / np.arange(1, 9)[:, None])


def _distinct_triples() -> np.ndarray:
    """For each triple of levels, its class once sign and direction are ignored."""
    triples = np.arange(LEVELS**3).reshape(LEVELS, LEVELS, LEVELS)
    triples = np.minimum(triples, triples[::-1, ::-1, ::-1])
    return np.unique(np.minimum(triples, triples.T), return_inverse=True)[1].ravel()


TRIPLES = _distinct_triples()
_COOCCURRENCES = 2 * (int(TRIPLES.max()) + 1)
# Lengths of the families in a trace vector, in order.
FAMILIES = {
    "luma": 2 * _COOCCURRENCES,
    "chroma": 2 * _COOCCURRENCES,
    "grid": 64,
    "spectrum": 64,
    "quantisation": len(_RANGES) * 63,
    "steps": len(_COMBS) * len(LOW_FREQUENCIES),
}


def processing_traces(sample: Window) -> np.ndarray:
    """A float16 vector, from a square of the photo's own pixels that starts on its block grid."""
    luma, blue, red = sample.planes
    detail = cv2.subtract(
        luma, cv2.GaussianBlur(luma.astype(np.float32), (5, 5), 0), dtype=cv2.CV_32F
    )
    variance = cv2.blur(detail * detail, (7, 7))
    grid = _grid_roughness(luma, variance) + 1e-6
    spectrum = _coarse_spectrum(detail / (variance + VARIANCE_FLOOR))
    sizes = coefficient_sizes(luma)
    sizes = sizes[:, :QUARTERS].astype(np.float32)
    sizes[:, :3] = 0  # rounding noise around a zero coefficient
    sizes /= sizes.sum(axis=1, keepdims=True) + 20
    families = [
        *(
            _cooccurrences(plane, step)
            for plane, step in ((luma, 1), (luma, 3), (blue, 1), (red, 1))
        ),
        grid / grid.mean(),
        spectrum + spectrum.T,
        np.sqrt(np.einsum("fq,rq->rf", sizes[1:], _RANGES)),
        np.einsum("fq,cq->cf", sizes[LOW_FREQUENCIES], _COMBS),
    ]
    return np.concatenate([family.ravel() for family in families]).astype(np.float16)


def _coarse_spectrum(noise: np.ndarray) -> np.ndarray:
    """The logarithm of its power in 8 x 8 bands, relative to the mean."""
    power = np.square(np.abs(scipy.fft.rfft2(noise)[:, :-1]))
    bands = cv2.resize(power, (8, 16), interpolation=cv2.INTER_AREA) + 1e-12
    bands = bands[:8] + bands[:7:-1]
    return np.log(bands / bands.mean())


def _cooccurrences(plane: np.ndarray, step: int) -> np.ndarray:
    counts = np.stack([np.bincount(TRIPLES, row) for row in _count_triples(plane, step)])
    return np.sqrt(counts / counts.sum(axis=1, keepdims=True))


@kernel
def _count_triples(plane: np.ndarray, step: int) -> np.ndarray:
    """Triples of clipped second differences, along and across their own direction."""
    side = len(plane) - 2
    across, down = np.empty((side, side), np.uint8), np.empty((side, side), np.uint8)
    near, far = np.int16((step + 1) // 2), np.int16((3 * step + 1) // 2)
    for y in range(side):
        a, b, c = plane[y], plane[y + 1], plane[y + 2]
        for first, last, out in ((b, b[2:], across[y]), (a[1:], c[1:], down[y])):
            for x in range(side):
                d = np.int16(first[x] + last[x] - 2 * b[x + 1])
                out[x] = (d > -far) + (d > -near) + (d >= near) + (d >= far)
    counts = np.zeros((2, LEVELS**3), np.int32)
    triples = np.empty((4, side - 2), np.uint8)
    # Every fifth row is plenty, and visits all phases of the block grid.
    for y in range(0, side - 2, 5):
        for kind, levels in enumerate((across, down)):
            a, b, c = levels[y], levels[y + 1], levels[y + 2]
            in_row, in_column = triples[kind], triples[3 - kind]
            for x in range(side - 2):
                in_row[x] = (a[x] * LEVELS + a[x + 1]) * LEVELS + a[x + 2]
                in_column[x] = (a[x] * LEVELS + b[x]) * LEVELS + c[x]
        for x in range(side - 2):
            counts[0, triples[0, x]] += 1
            counts[1, triples[1, x]] += 1
            counts[0, triples[2, x]] += 1
            counts[1, triples[3, x]] += 1
    return counts


@kernel
def _grid_roughness(luma: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The mean diagonal difference, relative to the noise, at each place in an 8 x 8 block."""
    side = len(luma) - 8
    lines = np.zeros((8, side), np.float32)
    for y in range(side):
        a, b, local, out = luma[y], luma[y + 1], variance[y], lines[y % 8]
        for x in range(side):
            step = np.float32(a[x]) + np.float32(b[x + 1]) - np.float32(a[x + 1]) - np.float32(b[x])
            out[x] += abs(step) / np.sqrt(local[x] + np.float32(0.3))
    return lines.reshape(8, -1, 8).sum(axis=1)
