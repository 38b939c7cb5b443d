"""Colour filter array (CFA) features: how a camera interpolated its missing colours."""

import math

import numpy as np
from numpy.typing import NDArray

from cgap.compiled import compiled
from cgap.methods.inputs import check_rgb

CFA_FEATURE_COUNT = 480

_RED, _GREEN, _BLUE = range(3)
_BAYER = {(0, 0): _RED, (0, 1): _GREEN, (1, 0): _GREEN, (1, 1): _BLUE}
_RADIUS = 3
_NEIGHBOURS = (2 * _RADIUS + 1) ** 2 - 1
# At most 32 x 32 sites of one kind, each within 128 of zero: float32 sums their products exactly.
_MAX_BLOCK_SIDE = 64
_MIN_CROP_SIDE = 64
# In squared grey levels. Makes flat blocks solvable, and is too small to bias textured ones.
_RIDGE = 0.01


def cfa_features(crop: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return (480,): the means over blocks of the 240 interpolation weights, then their variances.

    `crop` is (H, W, 3) uint8 RGB, at least 64 px a side.
    """
    weights = interpolation_weights(crop)
    return np.concatenate([weights.mean(axis=0), weights.var(axis=0)], axis=None).astype(np.float32)


def interpolation_weights(crop: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Fit, block by block, the linear filters that best rebuild `crop` from its RGGB mosaic.

    `crop` is (H, W, 3) uint8 RGB, at least 64 px a side. The result is (blocks, 5, 48). The
    filters give green at red and blue sites; red, then blue, at the green sites of even rows; and
    the same for odd rows. Each weighs the 7x7 mosaic samples row by row, skipping the centre.
    """
    check_rgb(crop, min_side=_MIN_CROP_SIDE)
    planes = np.ascontiguousarray(crop.transpose(2, 0, 1), dtype=np.float32) - np.float32(128)
    mosaic = np.empty_like(planes[0])
    for (row, column), colour in _BAYER.items():
        mosaic[row::2, column::2] = planes[colour, row::2, column::2]
    tops, height = _block_starts(crop.shape[0])
    lefts, width = _block_starts(crop.shape[1])

    def covariances(site: tuple[int, int], missing: list[int]) -> NDArray[np.float64]:
        first_rows = tops + (site[0] - _RADIUS) % 2
        first_columns = lefts + (site[1] - _RADIUS) % 2
        return _block_covariances(
            mosaic, planes[missing], first_rows, first_columns, height // 2, width // 2
        )

    fits = [
        (covariances((0, 0), [_GREEN]) + covariances((1, 1), [_GREEN])) / 2,
        covariances((0, 1), [_RED, _BLUE]),
        covariances((1, 0), [_RED, _BLUE]),
    ]
    return np.concatenate([_regress(fit) for fit in fits], axis=1)


def _block_starts(length: int) -> tuple[NDArray[np.int64], int]:
    """Split the pixels that have a whole neighbourhood into two or more blocks of one even side."""
    inner = length - 2 * _RADIUS
    count = max(2, math.ceil(inner / _MAX_BLOCK_SIDE))
    side = inner // count // 2 * 2
    return _RADIUS + side * np.arange(count), side


def _regress(covariances: NDArray[np.float64]) -> NDArray[np.floating]:
    """Solve the normal equations of each block; the result is (blocks, targets, 48)."""
    among_neighbours = covariances[:, :_NEIGHBOURS, :_NEIGHBOURS] + _RIDGE * np.eye(_NEIGHBOURS)
    with_targets = covariances[:, :_NEIGHBOURS, _NEIGHBOURS:]
    return np.linalg.solve(among_neighbours, with_targets).transpose(0, 2, 1)


@compiled()
def _block_covariances(
    mosaic: NDArray[np.float32],
    targets: NDArray[np.float32],
    first_rows: NDArray[np.int64],
    first_columns: NDArray[np.int64],
    rows: int,
    columns: int,
) -> NDArray[np.float64]:
    """Per block, the covariance of the neighbours and targets over `rows` x `columns` sites."""
    variables = _NEIGHBOURS + len(targets)
    samples = np.empty((variables, rows * columns), np.float32)
    covariances = np.empty((len(first_rows) * len(first_columns), variables, variables))
    block = 0
    for top in first_rows:
        for left in first_columns:
            variable = 0
            for down in range(-_RADIUS, _RADIUS + 1):
                for right in range(-_RADIUS, _RADIUS + 1):
                    if down != 0 or right != 0:
                        _copy_sites(mosaic, top + down, left + right, columns, samples[variable])
                        variable += 1
            for target in range(len(targets)):
                _copy_sites(targets[target], top, left, columns, samples[_NEIGHBOURS + target])
            _covariance(samples, covariances[block])
            block += 1
    return covariances


@compiled()
def _copy_sites(
    plane: NDArray[np.float32], top: int, left: int, columns: int, out: NDArray[np.float32]
) -> None:
    # Slicing first leaves indices that cannot be negative, so the inner loop has no branch.
    for row in range(len(out) // columns):
        source = plane[top + 2 * row, left:]
        destination = out[row * columns :]
        for column in range(columns):
            destination[column] = source[2 * column]


# Not BLAS, whose threads would spend more CPU waiting than these small products take.
@compiled(fastmath=True)
def _covariance(samples: NDArray[np.float32], out: NDArray[np.float64]) -> None:
    variables, count = samples.shape
    means = np.empty(variables)
    for first in range(variables):
        total = np.float32(0)
        for site in range(count):
            total += samples[first, site]
        means[first] = np.float64(total) / count
        for second in range(first + 1):
            products = np.float32(0)
            for site in range(count):
                products += samples[first, site] * samples[second, site]
            covariance = np.float64(products) / count - means[first] * means[second]
            out[first, second] = out[second, first] = covariance
