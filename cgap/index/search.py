"""Rough scores of many residuals against many fingerprints, from their sign bits, with FAISS.

True matches are nearly orthogonal, so no index structure helps: the scan is flat, and the
caller re-scores the shortlist exactly.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

import faiss
import numpy as np

from cgap.residuals.cells import TURNS, turned

# Every distance is asked for, so a block must stay within FAISS-GPU's 2,048 neighbours.
GPU_BLOCK = 2048
CPU_BLOCK = 128
QUERY_BLOCK = 64


def rough_scores(residuals: Sequence[np.ndarray], fingerprints: Sequence[np.ndarray]) -> np.ndarray:
    """(residuals, fingerprints, 4): sign agreement in standard deviations, for each turn.

    Both are sign bits shaped (cells, 4, 32); a pair is compared over the smaller window. Turn `t`
    means that the residual is the fingerprint after `t` quarter turns anticlockwise.
    """
    scores = np.empty((len(residuals), len(fingerprints), TURNS), np.float32)
    block = GPU_BLOCK if _gpu() else CPU_BLOCK
    for (rows, row_cells), (columns, column_cells) in product(
        _blocks(residuals, block), _blocks(fingerprints, QUERY_BLOCK)
    ):
        cells = min(row_cells, column_cells)
        stored = np.stack([residuals[row][:cells].ravel() for row in rows])
        queries = np.stack(
            [turned(fingerprints[c][:cells], t).ravel() for c in columns for t in range(TURNS)]
        )
        bits = stored.shape[1] * 8
        agreement = (bits - 2 * _hamming_distances(stored, queries)) / np.sqrt(bits)
        scores[np.ix_(rows, columns)] = agreement.T.reshape(len(rows), len(columns), TURNS)
    return scores


def shortlist(scores: np.ndarray, *, above: float, most: int) -> list[tuple[int, int]]:
    """The best (fingerprint, turn) pairs in one residual's rough scores, best first."""
    flat = scores.ravel()
    passing = np.flatnonzero(flat > above)
    best = passing[np.argsort(-flat[passing], kind="stable")[:most]]
    return [divmod(int(place), TURNS) for place in best]


def _blocks(signs: Sequence[np.ndarray], size: int) -> Iterator[tuple[list[int], int]]:
    by_cells = defaultdict(list)
    for number, bits in enumerate(signs):
        by_cells[len(bits)].append(number)
    for cells, numbers in by_cells.items():
        for start in range(0, len(numbers), size):
            yield numbers[start : start + size], cells


@cache
def _gpu() -> Any:
    return faiss.StandardGpuResources() if faiss.get_num_gpus() else None


def _hamming_distances(stored: np.ndarray, queries: np.ndarray) -> np.ndarray:
    bits = stored.shape[1] * 8
    index = faiss.GpuIndexBinaryFlat(_gpu(), bits) if _gpu() else faiss.IndexBinaryFlat(bits)
    index.add(stored)
    nearest_first, rows = index.search(queries, len(stored))
    distances = np.empty_like(nearest_first)
    np.put_along_axis(distances, rows, nearest_first, axis=1)
    return distances
