"""Sign agreements with FAISS. Run as a module, it tries FAISS on the GPU."""

import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import faiss
import numpy as np

from cgap.gpu.faults import reporting, unusable

# FAISS reserves 1.5 GiB by default, and several workers may share one GPU.
SCRATCH_BYTES = 256 << 20
# Long rows are compared a slab at a time, so that one side stays in the CPU's cache.
SLAB_BYTES = 2048
TRIAL_SECONDS = 300
TRIAL_BYTES = 32 << 10
# FAISS's GPU resources serve one thread at a time, even across indexes.
_LOCK = threading.Lock()

Agreements = Callable[[np.ndarray, np.ndarray], np.ndarray]


def on_cpu(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(left, right) int32: equal minus unequal bits, between rows of packed bits."""
    unequal, part = np.zeros((2, len(left), len(right)), np.int32)
    for start in range(0, left.shape[1], SLAB_BYTES):
        a, b = (np.ascontiguousarray(rows[:, start : start + SLAB_BYTES]) for rows in (left, right))
        pointers = faiss.swig_ptr(a), faiss.swig_ptr(b)
        faiss.hammings(*pointers, len(a), len(b), a.shape[1], faiss.swig_ptr(part))  # type: ignore[attr-defined]
        unequal += part
    return left.shape[1] * 8 - 2 * unequal


def on_gpu(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The same, where the shorter side has at most 2,048 rows: FAISS-GPU's most neighbours."""
    # The kernel gives each query one warp, so only many queries fill the GPU.
    if len(left) < len(right):
        return on_gpu(right, left).T
    with _LOCK, reporting("FAISS"):
        index = faiss.GpuIndexBinaryFlat(_resources(), left.shape[1] * 8)
        index.add(right)
        nearest_first, rows = index.search(left, len(right))
    unequal = np.empty_like(nearest_first)
    np.put_along_axis(unequal, rows, nearest_first, axis=1)
    return left.shape[1] * 8 - 2 * unequal


def require_working_gpu() -> None:
    """Try the GPU in a child process, because FAISS aborts on a CUDA error."""
    with _LOCK:
        fault = _trial_fault()
    if fault:
        raise unusable("FAISS", fault)


def check_against_cpu(library: str, agreements: Agreements) -> None:
    left = np.random.default_rng(0).integers(256, size=(70, TRIAL_BYTES), dtype=np.uint8)
    # Equal rows agree in more bits than half precision can count.
    right = left[:37]
    if not np.array_equal(agreements(left, right), on_cpu(left, right)):
        raise unusable(library, "a trial search gave wrong results")


@cache
def _trial_fault() -> str:
    command = [sys.executable, "-P", "-m", __name__]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        return f"a trial search took over {TRIAL_SECONDS} s"
    last_words = done.stderr.strip().rpartition("\n")[2]
    return f"a trial search ended with {done.returncode}: {last_words}" if done.returncode else ""


@cache
def _resources() -> Any:
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(SCRATCH_BYTES)
    return resources


if __name__ == "__main__" and faiss.get_num_gpus():
    check_against_cpu("FAISS", on_gpu)
