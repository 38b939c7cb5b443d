"""Rough scores of many residuals against many fingerprints, from their sign bits.

True matches are nearly orthogonal, so no index structure helps: the scan is flat, and the
caller re-scores the shortlist exactly. FAISS does the scan, on the GPU where there is one; dense
blocks go to the GPU's tensor cores. All three give the same integers.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cgap.gpu import faiss_search
from cgap.gpu.availability import on_gpu_or_cpu

# Residuals and queries in a block. On a GPU, either side then holds at most 128 MiB.
CPU_BLOCK = (128, 128)
GPU_BLOCK = (512, 512)
# With fewer vectors on one side, copying the other to the GPU costs about as much as FAISS's scan.
DENSE_FROM = 128


def rough_scores(residuals: Sequence[np.ndarray], queries: Sequence[np.ndarray]) -> np.ndarray:
    """(residuals, queries): agreement in standard deviations, of packed signs of one length."""
    on_gpu = partial(_in_blocks, _on_gpu, *GPU_BLOCK)
    on_cpu = partial(_in_blocks, faiss_search.on_cpu, *CPU_BLOCK)
    return on_gpu_or_cpu(on_gpu, on_cpu, residuals, queries)


def _in_blocks(
    agreements: faiss_search.Agreements,
    rows: int,
    columns: int,
    residuals: Sequence[np.ndarray],
    queries: Sequence[np.ndarray],
) -> np.ndarray:
    scores = np.empty((len(residuals), len(queries)), np.float32)
    for top in range(0, len(residuals), rows):
        stored = np.stack(residuals[top : top + rows])
        for left in range(0, len(queries), columns):
            equal = agreements(stored, np.stack(queries[left : left + columns]))
            scores[top : top + rows, left : left + columns] = equal / np.sqrt(8 * stored.shape[1])
    return scores


def _on_gpu(stored: np.ndarray, queries: np.ndarray) -> np.ndarray:
    if min(len(stored), len(queries)) < DENSE_FROM:
        return faiss_search.on_gpu(stored, queries)
    from cgap.gpu import dense_search

    return dense_search.agreements(stored, queries)
