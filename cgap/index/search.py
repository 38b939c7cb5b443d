"""Rough scores of many residuals against many fingerprints, from their sign bits.

True matches are nearly orthogonal, so no index structure helps: the scan is flat, and the
caller re-scores the shortlist exactly. FAISS does the scan, on the GPU where there is one; dense
blocks go to the GPU's tensor cores. All three give the same integers.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import faiss
import numpy as np

from cgap.compiled import kernel
from cgap.gpu import faiss_search
from cgap.residuals.cells import TURNS, turned

# Residuals and fingerprints in a block. On a GPU, either side then holds at most 128 MiB.
CPU_BLOCK = (128, 64)
GPU_BLOCK = (1024, 256)
# With fewer vectors on one side, copying the other to the GPU costs about as much as FAISS's scan.
DENSE_FROM = 128
NVIDIA_DRIVER = Path("/dev/nvidiactl")

# Sign bits shaped (cells, 4, 32) for each, as a list or stacked.
Signs = Sequence[np.ndarray] | np.ndarray


def gpu_count() -> int:
    """The GPUs that this process may use. Raises `CgapError` if FAISS fails on the first."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return 0
    # With a broken driver, even counting aborts the process.
    if NVIDIA_DRIVER.exists() or faiss.get_num_gpus():
        faiss_search.require_working_gpu()
    return faiss.get_num_gpus()


def rough_scores(residuals: Signs, fingerprints: Signs) -> np.ndarray:
    """(residuals, fingerprints, 4): sign agreement in standard deviations, for each turn.

    A pair is compared over the smaller window. Turn `t` means that the residual is the fingerprint
    after `t` quarter turns anticlockwise.
    """
    scores = np.empty((len(residuals), len(fingerprints), TURNS), np.float32)
    agreements, (most_rows, most_columns) = (
        (_on_gpu, GPU_BLOCK) if gpu_count() else (faiss_search.on_cpu, CPU_BLOCK)
    )
    stacks = list(_blocks(residuals, most_rows))
    for columns, queried in _blocks(fingerprints, most_columns):
        for rows, stored in stacks:
            cells = min(stored.shape[1], queried.shape[1])
            a, b = stored[:, :cells], queried[:, :cells]
            # Turning one side is turning the other back, so the smaller side gets the copies.
            if len(a) < len(b):
                equal = agreements(_turned(a, -1), _rows(b)).reshape(len(a), TURNS, -1)
                equal = equal.swapaxes(1, 2)
            else:
                equal = agreements(_rows(a), _turned(b, 1)).reshape(len(a), -1, TURNS)
            scores[np.ix_(rows, columns)] = equal / np.sqrt(a[0].size * 8)
    return scores


@kernel
def shortlist(scores: np.ndarray, above: float, most: int) -> np.ndarray:
    """Rows of (residual, fingerprint, turn): each residual's best rough scores, best first."""
    chosen, count = np.empty((len(scores) * most, 3), np.int64), 0
    for row in range(len(scores)):
        flat = scores[row].ravel()
        passing = np.flatnonzero(flat > above)
        for _ in range(min(most, len(passing))):
            best = flat[passing].argmax()
            chosen[count] = row, passing[best] // TURNS, passing[best] % TURNS
            passing, count = np.delete(passing, best), count + 1
    return chosen[:count]


def _blocks(signs: Signs, size: int) -> Iterator[tuple[Sequence[int], np.ndarray]]:
    """Numbers of signs with one window size, and those signs stacked."""
    if isinstance(signs, np.ndarray):
        for start in range(0, len(signs), size):
            yield range(len(signs))[start : start + size], signs[start : start + size]
        return
    by_cells = defaultdict(list)
    for number, bits in enumerate(signs):
        by_cells[len(bits)].append(number)
    for numbers in by_cells.values():
        for start in range(0, len(numbers), size):
            block = numbers[start : start + size]
            yield block, np.array([signs[number] for number in block])


def _rows(stacked: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(stacked).reshape(len(stacked), -1)


def _turned(stacked: np.ndarray, direction: int) -> np.ndarray:
    """Four rows for each, one for each turn."""
    turns = [turned(stacked, direction * turn, axis=2) for turn in range(TURNS)]
    return np.stack(turns, axis=1).reshape(len(stacked) * TURNS, -1)


def _on_gpu(stored: np.ndarray, queries: np.ndarray) -> np.ndarray:
    if min(len(stored), len(queries)) < DENSE_FROM:
        return faiss_search.on_gpu(stored, queries)
    from cgap.gpu import dense_search

    return dense_search.agreements(stored, queries)
