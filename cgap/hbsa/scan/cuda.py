"""The scan on CUDA without mamba-ssm: the Triton kernels as a differentiable PyTorch function."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from triton import cdiv, next_power_of_2

from cgap.hbsa.scan import cuda_kernels as kernels
from cgap.hbsa.scan.shapes import check_shapes

_CARRY_BLOCK = 128


def cuda_scan(*operands: Tensor, reverse: bool = False) -> Tensor:
    """`selective_scan`, for operands of any mix of floating types."""
    check_shapes(*operands)
    with torch.cuda.device(operands[0].device):
        return _Scan.apply(reverse, *(operand.contiguous() for operand in operands))


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, reverse: bool, *operands: Tensor) -> Tensor:
        inputs, delta, rates, write, _, _ = operands
        starts = _chunk_starts(inputs, delta, rates, write, reverse=reverse, gradient=False)
        outputs = torch.empty_like(inputs)
        _launch(kernels.forward, *operands, starts, outputs, reverse=reverse)
        context.reverse = reverse
        context.save_for_backward(starts, *operands)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        starts, *operands = context.saved_tensors
        inputs, delta, rates, _, read, _ = operands
        batch, length, channels = inputs.shape
        d_outputs, reverse = d_outputs.contiguous(), context.reverse
        d_ends = _chunk_starts(d_outputs, delta, rates, read, reverse=reverse, gradient=True)
        d_inputs, d_delta, d_rates = map(torch.empty_like, (inputs, delta, starts))
        parts = cdiv(channels, kernels.LANES.value)
        d_by_state = starts.new_empty(2, batch, length, parts, len(rates))
        d_skip = starts.new_empty(len(starts), channels)
        gradients = d_inputs, d_delta, d_rates, *d_by_state, d_skip
        _launch(kernels.backward, *operands, starts, d_ends, d_outputs, *gradients, reverse=reverse)
        return None, d_inputs, d_delta, d_rates.sum(0), *d_by_state.sum(3), d_skip.sum(0)


def _chunk_starts(*operands: Tensor, reverse: bool, gradient: bool) -> Tensor:
    """(batch x chunks, states, channels): the state, or its gradient, on entering each chunk."""
    by_channel, _, rates, _ = operands
    batch, length, _ = by_channel.shape
    chunks, size = cdiv(length, kernels.CHUNK.value), rates.numel()
    additions, decays, starts = (
        rates.new_empty(batch * chunks, *rates.shape, dtype=torch.float32) for _ in range(3)
    )
    _launch(kernels.summarise, *operands, additions, decays, reverse=reverse, gradient=gradient)
    kernels.carry[batch, cdiv(size, _CARRY_BLOCK)](
        additions, decays, starts, chunks, size, _CARRY_BLOCK, gradient
    )
    return starts


def _launch(kernel: Any, *tensors: Tensor, reverse: bool, **flags: bool) -> None:
    (batch, length, channels), states = tensors[0].shape, len(tensors[2])
    grid = batch * cdiv(length, kernels.CHUNK.value), cdiv(channels, kernels.LANES.value)
    rows = next_power_of_2(states)
    # Sums within one warp need no shared memory; more warps keep a large state in registers.
    kernel[grid](
        *tensors, length, states, channels, rows, int(reverse), **flags, num_warps=cdiv(rows, 16)
    )
