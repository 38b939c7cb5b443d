"""Sign agreements as one matrix product, which runs on tensor cores.

The signs are int8 and the sums int32, so the result is exact. Half precision would round every
sum above 2,048.
"""

import threading
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from cgap.gpu.faiss_search import check_against_cpu
from cgap.gpu.faults import reporting

# cuBLAS refuses int8 products of 16 rows or fewer, and has miscalculated unaligned ones.
ROW_MULTIPLE = 32
# Unpacked signs take eight times the memory, so long codes are multiplied in parts.
PART_BYTES = 32 << 10
# Each byte's eight signs as one word, so that unpacking is a single look-up.
SIGN_WORDS = (2 * np.unpackbits(np.arange(256, dtype=np.uint8)).view(np.int8) - 1).view(np.int64)
# One product at a time bounds the GPU memory, however many threads search.
_LOCK = threading.Lock()


def agreements(left: np.ndarray, right: np.ndarray, *, device: str = "cuda") -> np.ndarray:
    """(left, right) int32: equal minus unequal bits, between rows of packed bits."""
    with _LOCK, reporting("PyTorch"):
        _check(device)
        return _product(left, right, device)


def require_working_gpu() -> None:
    with _LOCK, reporting("PyTorch"):
        _check("cuda")


@cache
def _check(device: str) -> None:
    check_against_cpu("PyTorch", partial(_product, device=device))


def _product(left: np.ndarray, right: np.ndarray, device: str) -> np.ndarray:
    words = torch.from_numpy(SIGN_WORDS).to(device)
    rows, columns = (
        pad(torch.from_numpy(bits).to(device), (0, 0, 0, -len(bits) % ROW_MULTIPLE))
        for bits in (left, right)
    )
    total = torch.zeros(len(rows), len(columns), dtype=torch.int32, device=device)
    for a, b in zip(rows.split(PART_BYTES, 1), columns.split(PART_BYTES, 1), strict=True):
        total += torch._int_mm(_unpack(a, words), _unpack(b, words).T)
    return total[: len(left), : len(right)].cpu().numpy()


def _unpack(bits: Tensor, words: Tensor) -> Tensor:
    return words.index_select(0, bits.int().flatten()).view(torch.int8).view(len(bits), -1)
