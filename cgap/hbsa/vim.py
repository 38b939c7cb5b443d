"""A plain Vision Mamba, the baseline that HBSA is compared with."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from cgap.hbsa.settings import ALIGNMENT, Architecture
from cgap.hbsa.ssm import BidirectionalSSM, to_tokens

_EXPANSION = 2
_LAYERS_PER_BLOCK = 2
_LONGEST_PERIOD = 10_000


class VimLayer(nn.Module):
    """A gated bidirectional state-space model on a residual path."""

    def __init__(self, channels: int, state_size: int) -> None:
        super().__init__()
        inner = _EXPANSION * channels
        self.norm = nn.LayerNorm(channels)
        self.expand = nn.Linear(channels, 2 * inner, bias=False)
        self.ssm = BidirectionalSSM(inner, state_size)
        self.contract = nn.Linear(inner, channels, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        values, gate = self.expand(self.norm(tokens)).chunk(2, -1)
        return tokens + self.contract(self.ssm(values) * functional.silu(gate))


class VimFeatures(nn.Module):
    """Images to (batch, last width) features, with one token per 16 px tile."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        channels = architecture.widths[-1]
        layer_count = _LAYERS_PER_BLOCK * architecture.depth
        self.embedding = nn.Conv2d(architecture.input_channels, channels, ALIGNMENT, ALIGNMENT)
        self.layers = nn.Sequential(
            *(VimLayer(channels, architecture.state_size) for _ in range(layer_count)),
            nn.LayerNorm(channels),
        )

    def forward(self, images: Tensor) -> Tensor:
        tokens = to_tokens(self.embedding(images))
        return self.layers(tokens + _position_code(tokens)).mean(1)


def _position_code(tokens: Tensor) -> Tensor:
    """Sinusoids instead of a learned table, so that the weights do not fix the patch side."""
    positions, channels = (torch.arange(size, device=tokens.device) for size in tokens.shape[1:])
    frequencies = torch.exp(channels * (-math.log(_LONGEST_PERIOD) / len(channels)))
    return torch.sin(positions[:, None] * frequencies + channels % 2 * (torch.pi / 2))
