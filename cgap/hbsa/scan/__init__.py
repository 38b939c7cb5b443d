"""The selective scan of Mamba (Gu and Dao, 2023), on whichever kernel suits the device."""

import os
import shutil
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from cgap.hbsa.scan.chunked import chunked_scan
from cgap.hbsa.scan.cpu import cpu_scan
from cgap.hbsa.scan.mamba import mamba_kernel, mamba_scan

__all__ = ["selective_scan"]


def selective_scan(
    inputs: Tensor,
    delta: Tensor,
    rates: Tensor,
    write: Tensor,
    read: Tensor,
    skip: Tensor,
    *,
    reverse: bool = False,
) -> Tensor:
    """Run this recurrence from a zero state, for every channel::

        state[t] = exp(delta[t] * rates) * state[t - 1] + delta[t] * write[t] * inputs[t]
        output[t] = sum(read[t] * state[t]) + skip * inputs[t]

    Args:
        inputs: (batch, length, channels).
        delta: Positive step sizes, (batch, length, channels).
        rates: Mamba's A, negative, (states, channels).
        write: Mamba's B, (batch, length, states).
        read: Mamba's C, (batch, length, states).
        skip: Mamba's D, (channels,).
        reverse: Run from the last position to the first.

    Returns:
        The outputs, with the shape and type of `inputs`. The state is always float32.
    """
    operands = (inputs, delta, rates, write, read, skip)
    with torch.autocast(inputs.device.type, enabled=False):
        if inputs.is_cuda and mamba_kernel() is not None:
            return mamba_scan(*operands, reverse=reverse)
        if inputs.is_cuda and _triton_runs_on(inputs.device):
            from cgap.hbsa.scan.cuda import cuda_scan

            return cuda_scan(*operands, reverse=reverse)
        scan = cpu_scan if inputs.is_cpu else chunked_scan
        return scan(*(operand.float() for operand in operands), reverse=reverse).to(inputs.dtype)


@cache
def _triton_runs_on(device: torch.device) -> bool:
    """Triton comes with PyTorch on Linux. It needs Ampere or later, and a C compiler."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    return (
        bool(find_spec("triton") and compiler) and torch.cuda.get_device_capability(device)[0] > 7
    )
