"""Rough scores of many residuals against many fingerprints, from their sign bits.

True matches are nearly orthogonal, so no index structure helps: the scan is flat, and the
caller re-scores the shortlist exactly. FAISS does the scan, on the GPU where there is one; dense
blocks go to the GPU's tensor cores. All three give the same integers.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import faiss
import numpy as np

from cgap.gpu import faiss_search
from cgap.residuals.cells import TURNS, turned

# Residuals and fingerprints in a block. On a GPU, either side then holds at most 128 MiB.
CPU_BLOCK = (128, 64)
GPU_BLOCK = (1024, 256)
# With fewer vectors on one side, copying the other to the GPU costs about as much as FAISS's scan.
DENSE_FROM = 128
NVIDIA_DRIVER = Path("/dev/nvidiactl")


def gpu_count() -> int:
    """The GPUs that this process may use. Raises `CgapError` if FAISS fails on the first."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return 0
    # With a broken driver, even counting aborts the process.
    if NVIDIA_DRIVER.exists() or faiss.get_num_gpus():
        faiss_search.require_working_gpu()
    return faiss.get_num_gpus()


def rough_scores(residuals: Sequence[np.ndarray], fingerprints: Sequence[np.ndarray]) -> np.ndarray:
    """(residuals, fingerprints, 4): sign agreement in standard deviations, for each turn.

    Both are sign bits shaped (cells, 4, 32); a pair is compared over the smaller window. Turn `t`
    means that the residual is the fingerprint after `t` quarter turns anticlockwise.
    """
    scores = np.empty((len(residuals), len(fingerprints), TURNS), np.float32)
    agreements, (most_rows, most_columns) = (
        (_on_gpu, GPU_BLOCK) if gpu_count() else (faiss_search.on_cpu, CPU_BLOCK)
    )
    for (rows, row_cells), (columns, column_cells) in product(
        _blocks(residuals, most_rows), _blocks(fingerprints, most_columns)
    ):
        cells = min(row_cells, column_cells)
        stored = np.stack([residuals[row][:cells].ravel() for row in rows])
        queries = np.stack(
            [turned(fingerprints[c][:cells], t).ravel() for c in columns for t in range(TURNS)]
        )
        agreement = agreements(stored, queries) / np.sqrt(stored.shape[1] * 8)
        scores[np.ix_(rows, columns)] = agreement.reshape(len(rows), len(columns), TURNS)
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


def _on_gpu(stored: np.ndarray, queries: np.ndarray) -> np.ndarray:
    if min(len(stored), len(queries)) < DENSE_FROM:
        return faiss_search.on_gpu(stored, queries)
    from cgap.gpu import dense_search

    return dense_search.agreements(stored, queries)
