"""Find and remove patterns that repeat. A sensor's fingerprint never does."""

import numpy as np
import scipy.fft

from cgap.compiled import kernel

SHORTEST_PERIOD = 3
FIRST_LAG = 8  # below it, the filter's own response dominates
# In standard deviations. A needless removal only costs a little signal, so the bar is low.
REPEAT_THRESHOLD = 4.0
SHORTEST_RUN = 64


def remove_repeats(detail: np.ndarray, weight: np.ndarray, period: tuple[int, int]) -> None:
    """Subtract, in place, the weighted mean tile of `period` (rows, columns).

    Working on the unweighted detail removes an added pattern exactly, however the weights vary.
    """
    rows, columns = period
    # Short periods are summed in longer runs, which vectorise.
    repeats = -(-SHORTEST_RUN // columns)
    sums = np.zeros((2, rows, repeats * columns), np.float32)
    _sum_tiles(detail, weight, sums)
    weighted, total = sums.reshape(2, rows, repeats, columns).sum(axis=2)
    _subtract_tile(detail, np.tile(weighted / (total + np.float32(1e-9)), repeats))


def find_period(power: np.ndarray) -> tuple[int, int] | None:
    """The tile size at which a residual repeats, from its `rfft2` power; None if it does not."""
    side = len(power)
    down = scipy.fft.ifft(power.sum(axis=1)).real
    across = scipy.fft.irfft(power.sum(axis=0))
    rows, columns = _strongest_period(down), _strongest_period(across)
    return None if rows == columns == side else (rows, columns)


def _strongest_period(autocorrelation: np.ndarray) -> int:
    side = len(autocorrelation)
    lags = autocorrelation[FIRST_LAG - 1 : side // 2 + 2]
    # Long edges correlate smoothly over many lags; a repeat is a lone positive spike.
    spikes = np.zeros(side // 2 + 1)
    spikes[FIRST_LAG:] = lags[1:-1] - np.maximum((lags[:-2] + lags[2:]) / 2, 0)
    spikes /= 1.4826 * np.median(np.abs(spikes[FIRST_LAG:])) + 1e-20
    scores = _comb_scores(spikes)
    return int(scores.argmax()) if scores.max() > REPEAT_THRESHOLD else side


@kernel
def _comb_scores(spikes: np.ndarray) -> np.ndarray:
    scores = np.zeros(len(spikes))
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
