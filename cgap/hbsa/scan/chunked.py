"""The scan in plain PyTorch, for devices without a kernel."""

import math

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


def chunked_scan(
    inputs: Tensor,
    delta: Tensor,
    rates: Tensor,
    write: Tensor,
    read: Tensor,
    skip: Tensor,
    *,
    reverse: bool = False,
) -> Tensor:
    """`selective_scan` in about 3 * sqrt(length) serial steps, by running chunks side by side."""
    sequences = [delta * inputs, delta, write, read]
    if reverse:
        sequences = [sequence.flip(1) for sequence in sequences]
    # Recomputing for the backward pass keeps one scan's states in memory, not every layer's.
    outputs = checkpoint(_scan, rates, *sequences, use_reentrant=False, preserve_rng_state=False)
    return (outputs.flip(1) if reverse else outputs) + skip * inputs


def _scan(rates: Tensor, drive: Tensor, delta: Tensor, write: Tensor, read: Tensor) -> Tensor:
    length = drive.shape[1]
    chunk = math.isqrt(length)
    drive, delta, write, read = (
        functional.pad(sequence, (0, 0, 0, -length % chunk)).unflatten(1, (-1, chunk))
        for sequence in (drive, delta, write, read)
    )
    # One (batch, chunks, states, channels) tensor for each position within a chunk.
    decays = (delta.unsqueeze(-2) * rates).exp().unbind(2)
    additions = (drive.unsqueeze(-2) * write.unsqueeze(-1)).unbind(2)

    chunk_additions = additions[0]
    for decay, addition in zip(decays[1:], additions[1:], strict=True):
        chunk_additions = torch.addcmul(addition, decay, chunk_additions)
    chunk_decays = (delta.sum(2).unsqueeze(-2) * rates).exp()

    starts = [torch.zeros_like(chunk_additions[:, 0])]
    for decay, addition in zip(chunk_decays.unbind(1), chunk_additions.unbind(1), strict=True):
        starts.append(torch.addcmul(addition, decay, starts[-1]))

    state = torch.stack(starts[:-1], 1)
    outputs = []
    for decay, addition, weights in zip(decays, additions, read.unbind(2), strict=True):
        state = torch.addcmul(addition, decay, state)
        outputs.append((state * weights.unsqueeze(-1)).sum(-2))
    return torch.stack(outputs, 2).flatten(1, 2)[:, :length]
