"""The bidirectional selective state-space model, shared by HBSA and Vision Mamba."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from cgap.hbsa.scan import selective_scan

_CONVOLUTION_WIDTH = 4
_CHANNELS_PER_DELTA_RANK = 16
_INITIAL_DELTA_RANGE = (0.001, 0.1)


class DirectionalSSM(nn.Module):
    """Causal depthwise convolution, SiLU and a selective scan, over (batch, length, channels)."""

    def __init__(self, channels: int, state_size: int, *, reverse: bool) -> None:
        super().__init__()
        self.reverse = reverse
        delta_rank = math.ceil(channels / _CHANNELS_PER_DELTA_RANK)
        self.selection_sizes = [delta_rank, state_size, state_size]
        # Two-dimensional, because Conv1d has no channels-last form and would copy twice.
        # A column, because oneDNN's depthwise weight gradient does not take rows of 4.
        self.convolution = nn.Conv2d(channels, channels, (_CONVOLUTION_WIDTH, 1), groups=channels)
        self.selection = nn.Linear(channels, sum(self.selection_sizes), bias=False)
        self.to_delta = nn.Linear(delta_rank, channels)
        # Mamba's initialisation: rates 1..N and log-uniform steps span short and long memories.
        self.log_rates = nn.Parameter(
            torch.arange(1.0, state_size + 1).log().unsqueeze(1).repeat(1, channels)
        )
        self.skip = nn.Parameter(torch.ones(channels))
        with torch.no_grad():
            low, high = map(math.log, _INITIAL_DELTA_RANGE)
            self.to_delta.bias.uniform_(low, high).exp_().expm1_().log_()

    def forward(self, tokens: Tensor) -> Tensor:
        # Padding the other end and scanning backwards saves reversing the sequence twice.
        reach = _CONVOLUTION_WIDTH - 1
        padded = functional.pad(tokens, (0, 0, 0, reach) if self.reverse else (0, 0, reach, 0))
        column = padded.unsqueeze(2).permute(0, 3, 1, 2)
        inputs = functional.silu(to_tokens(self.convolution(column)))
        low_rank_delta, write, read = self.selection(inputs).split(self.selection_sizes, -1)
        delta = functional.softplus(self.to_delta(low_rank_delta))
        rates = -self.log_rates.exp()
        return selective_scan(inputs, delta, rates, write, read, self.skip, reverse=self.reverse)


class BidirectionalSSM(nn.Module):
    """The sum of a forward and a backward model, each with its own weights."""

    def __init__(self, channels: int, state_size: int) -> None:
        super().__init__()
        self.forwards = DirectionalSSM(channels, state_size, reverse=False)
        self.backwards = DirectionalSSM(channels, state_size, reverse=True)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.forwards(tokens) + self.backwards(tokens)


def to_tokens(features: Tensor) -> Tensor:
    """A feature map as (batch, positions row by row, channels); a view if it is channels-last."""
    return features.permute(0, 2, 3, 1).flatten(1, 2)
