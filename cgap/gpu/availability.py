"""Whether this process works on a GPU. After a fault it says so, and keeps to the CPU."""

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import faiss

from cgap.gpu import faiss_search
from cgap.gpu.faults import UnusableGpu, fallback_notice

Result = TypeVar("Result")

NVIDIA_DRIVER = Path("/dev/nvidiactl")
NONE_FOUND = "FAISS finds no GPU"

_fault = ""
_LOCK = threading.Lock()


def gpu_count() -> int:
    """The GPUs that this process may use."""
    if _fault or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return 0
    # With a broken driver, even counting aborts the process.
    if not (NVIDIA_DRIVER.exists() or faiss.get_num_gpus()):
        return 0
    try:
        faiss_search.require_working_gpu()
    except UnusableGpu as error:
        give_up_gpu(error.fault)
        return 0
    if not (count := faiss.get_num_gpus()):  # the driver may be too old
        give_up_gpu(NONE_FOUND)
    return count


def on_gpu_or_cpu(
    on_gpu: Callable[..., Result], on_cpu: Callable[..., Result], *arguments: Any
) -> Result:
    """Work that fails on the GPU is done again on the CPU."""
    if gpu_count():
        try:
            return on_gpu(*arguments)
        except UnusableGpu as error:
            give_up_gpu(error.fault)
    return on_cpu(*arguments)


def expect_gpu() -> None:
    """For a process that was given a GPU, to which seeing none is a fault."""
    if not gpu_count():
        give_up_gpu(NONE_FOUND)


def try_gpu() -> None:
    """Also try PyTorch, which is slow to load, and needs a newer card and driver than FAISS."""
    expect_gpu()
    on_gpu_or_cpu(_try_pytorch, lambda: None)


def gpu_fault() -> str:
    """Why this process gave up its GPU, if it did."""
    return _fault


def give_up_gpu(fault: str) -> None:
    global _fault
    with _LOCK:
        if not _fault:
            _fault = fault
            logging.getLogger(__name__).warning(fallback_notice(fault))


def _try_pytorch() -> None:
    from cgap.gpu import dense_search

    dense_search.require_working_gpu()
