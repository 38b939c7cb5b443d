"""Find and remove patterns that repeat. A sensor's fingerprint never does."""

from collections.abc import Callable
from math import prod

import numpy as np
import scipy.fft

from cgap.compiled import kernel

SHORTEST_PERIOD = 3
FIRST_LAG = 8  # below it, the filter's own response dominates
# In standard deviations. A needless removal only costs a little signal, so the bar is low.
REPEAT_THRESHOLD = 4.5
# A residual is not quite white, which widens null distributions by about this variance.
NULL_VARIANCE = 1.4
SHORTEST_RUN = 64

Period = tuple[int, int]  # rows, columns


def remove_repeats(detail: np.ndarray, weight: np.ndarray, period: Period) -> None:
    """Subtract, in place, the weighted mean tile of `period`.

    Working on the unweighted detail removes an added pattern exactly, however the weights vary.
    """
    weighted, total = tile_sums(detail, weight, period)
    _subtract_tile(detail, np.tile(weighted / (total + np.float32(1e-9)), _repeats(period)))


def find_period(
    row_power: np.ndarray, column_power: np.ndarray, fold: Callable[[Period], np.ndarray]
) -> Period | None:
    """The tile size at which a residual repeats, if it does.

    The powers are sums along each axis of its `rfft2`; `fold` gives its `tile_sums` with itself.
    """
    side = len(row_power)
    down = _period_scores(scipy.fft.ifft(row_power).real)
    across = _period_scores(scipy.fft.irfft(column_power))
    # A whole tile shows a faint repeat far better than one axis does, so try the likeliest ones.
    rows, columns, square = (int(scores.argmax()) for scores in (down, across, down + across))
    tiles = [(square, square), (rows, columns)]
    tiles += [(rows, side)] if down.max() > REPEAT_THRESHOLD else []
    tiles += [(side, columns)] if across.max() > REPEAT_THRESHOLD else []
    shares = {tile: _repeating_share(fold(tile), side) for tile in dict.fromkeys(tiles)}
    # The smallest tile that holds the whole pattern costs the least signal.
    best = max(shares.values())
    return min((t for t in shares if shares[t] > 0.8 * best), key=prod) if best > 0 else None


def _repeats(period: Period) -> int:
    """Short periods are summed in longer runs, which vectorise."""
    return -(-SHORTEST_RUN // period[1])


def tile_sums(values: np.ndarray, weight: np.ndarray, period: Period) -> np.ndarray:
    """For each place in the tile, the sums of `values * weight` and of `weight`."""
    rows, columns = period
    sums = np.zeros((2, rows, _repeats(period) * columns), np.float32)
    _sum_tiles(values, weight, sums)
    return sums if sums.shape[2] == columns else sums.reshape(2, rows, -1, columns).sum(axis=2)


def _repeating_share(sums: np.ndarray, side: int) -> float:
    """The share of the residual's energy that all tiles have in common; 0 if it may be chance."""
    squares, total = sums
    agreement = total * total - squares
    if agreement.sum() <= REPEAT_THRESHOLD * np.sqrt(np.square(agreement).sum() * NULL_VARIANCE):
        return 0.0
    copies = np.outer(*(np.bincount(np.arange(side) % length) for length in total.shape))
    return float(agreement.sum() / (squares * (copies - 1)).sum())


def _period_scores(autocorrelation: np.ndarray) -> np.ndarray:
    side = len(autocorrelation)
    lags = autocorrelation[FIRST_LAG - 1 : side // 2 + 2]
    # Long edges correlate smoothly over many lags; a repeat is a lone positive spike.
    spikes = np.zeros(side // 2 + 1)
    spikes[FIRST_LAG:] = lags[1:-1] - np.maximum((lags[:-2] + lags[2:]) / 2, 0)
    spikes /= 1.4826 * np.median(np.abs(spikes[FIRST_LAG:])) + 1e-20
    return _comb_scores(spikes)


@kernel
def _comb_scores(spikes: np.ndarray) -> np.ndarray:
    scores = np.full(len(spikes), -1e9)
    for period in range(SHORTEST_PERIOD, len(spikes)):
        teeth = spikes[period::period]
        scores[period] = teeth.sum() / np.sqrt(len(teeth))
    return scores


@kernel
def _sum_tiles(detail: np.ndarray, weight: np.ndarray, sums: np.ndarray) -> None:
    _, rows, run = sums.shape
    for y in range(len(detail)):
        weighted, total = sums[0, y % rows], sums[1, y % rows]
        for start in range(0, len(detail), run):
            values, weights = detail[y, start : start + run], weight[y, start : start + run]
            for x in range(len(values)):
                weighted[x] += values[x] * weights[x]
                total[x] += weights[x]


@kernel
def _subtract_tile(detail: np.ndarray, tile: np.ndarray) -> None:
    rows, run = tile.shape
    for y in range(len(detail)):
        pattern = tile[y % rows]
        for start in range(0, len(detail), run):
            values = detail[y, start : start + run]
            for x in range(len(values)):
                values[x] -= pattern[x]
