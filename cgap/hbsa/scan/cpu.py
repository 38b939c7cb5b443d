"""The scan on a CPU: the Numba kernels as a differentiable PyTorch function."""

import math
import threading
from collections.abc import Callable, Iterable
from typing import Any

import numba
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from cgap.hbsa.scan import kernels
from cgap.hbsa.scan.lanes import LANES
from cgap.hbsa.scan.shapes import check_shapes

# Without OpenMP or TBB, Numba aborts the process when two threads launch kernels at once.
_launch_lock = threading.Lock()


def cpu_scan(
    inputs: Tensor,
    delta: Tensor,
    rates: Tensor,
    write: Tensor,
    read: Tensor,
    skip: Tensor,
    *,
    reverse: bool = False,
) -> Tensor:
    """`selective_scan` for float32 tensors in main memory."""
    check_shapes(inputs, delta, rates, write, read, skip)
    if {operand.dtype for operand in (inputs, delta, rates, write, read, skip)} != {torch.float32}:
        raise ValueError("the scan needs float32 tensors")
    channels = inputs.shape[-1]
    if padding := -channels % LANES:
        inputs, delta, rates, skip = (
            functional.pad(operand, (0, padding)) for operand in (inputs, delta, rates, skip)
        )
    operands = (operand.contiguous() for operand in (inputs, delta, rates, write, read, skip))
    outputs = _Scan.apply(reverse, *operands)
    return outputs[..., :channels] if padding else outputs


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, reverse: bool, *operands: Tensor) -> Tensor:
        inputs, _, rates, *_ = operands
        batch, length, _ = inputs.shape
        outputs = torch.empty_like(inputs)
        starts = inputs.new_empty(batch, math.ceil(length / kernels.CHUNK), *rates.shape)
        _launch(kernels.forward, _arrays(operands), reverse, outputs.numpy(), starts.numpy())
        context.reverse = reverse
        context.save_for_backward(starts, *operands)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        starts, *operands = context.saved_tensors
        inputs, delta, rates, write, read, skip = operands
        d_inputs, d_delta, d_write, d_read = map(torch.empty_like, (inputs, delta, write, read))
        d_rates, d_skip = (shared.new_zeros(len(inputs), *shared.shape) for shared in (rates, skip))
        _launch(
            kernels.backward,
            _arrays(operands),
            context.reverse,
            *_arrays([starts, d_outputs.contiguous()]),
            _arrays([d_inputs, d_delta, d_rates, d_write, d_read, d_skip]),
        )
        return None, d_inputs, d_delta, d_rates.sum(0), d_write, d_read, d_skip.sum(0)


def _arrays(tensors: Iterable[Tensor]) -> tuple[kernels.Floats, ...]:
    return tuple(tensor.detach().numpy() for tensor in tensors)


def _launch(kernel: Callable[..., None], *arguments: object) -> None:
    """Run a kernel on as many threads as PyTorch uses."""
    threads = torch.get_num_threads()
    with _launch_lock:
        numba_threads = numba.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        try:
            kernel(*arguments)
        finally:
            numba.set_num_threads(numba_threads)
            # Where the two share OpenMP, Numba's start-up overwrites PyTorch's thread count.
            if torch.get_num_threads() != threads:
                torch.set_num_threads(threads)
