"""Rough scores of many residuals against many fingerprints, from their sign bits.

True matches are nearly orthogonal, so no index structure helps: the scan is flat, and the
caller re-scores the shortlist exactly. FAISS does the scan, on the GPU where there is one; dense
blocks go to the GPU's tensor cores. All three give the same integers.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import faiss
import numpy as np

from cgap.gpu import faiss_search

# Residuals and queries in a block. On a GPU, either side then holds at most 128 MiB.
CPU_BLOCK = (128, 128)
GPU_BLOCK = (512, 512)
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


def rough_scores(residuals: Sequence[np.ndarray], queries: Sequence[np.ndarray]) -> np.ndarray:
    """(residuals, queries): agreement in standard deviations, of packed signs of one length."""
    scores = np.empty((len(residuals), len(queries)), np.float32)
    agreements, (rows, columns) = (
        (_on_gpu, GPU_BLOCK) if gpu_count() else (faiss_search.on_cpu, CPU_BLOCK)
    )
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
