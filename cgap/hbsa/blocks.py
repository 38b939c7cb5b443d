"""The layers of HBSA (CGAP-HBSA, section 3.3), over (batch, channels, height, width)."""

import torch
from torch import Tensor, nn

from cgap.hbsa.settings import Architecture
from cgap.hbsa.ssm import BidirectionalSSM, to_tokens

_ATTENTION_REDUCTION = 16
_MIN_ATTENTION_UNITS = 4


class AttentionBranch(nn.Module):
    """Channel attention, then spatial attention, as in CBAM."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // _ATTENTION_REDUCTION, _MIN_ATTENTION_UNITS)
        self.channel = nn.Sequential(
            nn.Linear(channels, hidden, bias=False),
            nn.ReLU(),
            nn.Linear(hidden, channels, bias=False),
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        # With channels last, gradients of the reductions keep the layout of the features.
        pixels = features.permute(0, 2, 3, 1)
        by_channel = torch.stack([pixels.mean((1, 2)), pixels.amax((1, 2))])
        channel_scores = self.channel(by_channel).sum(0, dtype=pixels.dtype)
        pixels = pixels * channel_scores.sigmoid()[:, None, None]
        by_position = torch.stack([pixels.mean(3), pixels.amax(3)], 1)
        pixels = pixels * self.spatial(by_position).sigmoid().permute(0, 2, 3, 1)
        return pixels.permute(0, 3, 1, 2)


class SSMBranch(nn.Module):
    """A linear layer and a bidirectional state-space model over the positions, row by row."""

    def __init__(self, channels: int, state_size: int) -> None:
        super().__init__()
        self.projection = nn.Linear(channels, channels)
        self.ssm = BidirectionalSSM(channels, state_size)

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.ssm(self.projection(to_tokens(features)))
        return tokens.unflatten(1, features.shape[2:]).permute(0, 3, 1, 2)


class Fusion(nn.Module):
    """The unweighted sum of the variant's branches; with none, the identity."""

    def __init__(self, channels: int, architecture: Architecture) -> None:
        super().__init__()
        self.branches = nn.ModuleDict()
        if architecture.variant in ("full", "SC"):
            self.branches["attention"] = AttentionBranch(channels)
        if architecture.variant in ("full", "BiSSM"):
            self.branches["ssm"] = SSMBranch(channels, architecture.state_size)

    def forward(self, features: Tensor) -> Tensor:
        outputs = [branch(features) for branch in self.branches.values()]
        return sum(outputs[1:], outputs[0]) if outputs else features


class HBSABlock(nn.Module):
    """Two 3x3 convolutions and the fusion layer. A block that widens also halves the map."""

    def __init__(self, incoming: int, channels: int, architecture: Architecture) -> None:
        super().__init__()
        widens = channels != incoming
        self.body = nn.Sequential(
            _normalised_convolution(incoming, channels, 3, stride=2 if widens else 1),
            nn.ReLU(inplace=True),
            _normalised_convolution(channels, channels, 3, stride=1),
            Fusion(channels, architecture),
        )
        self.shortcut = (
            _normalised_convolution(incoming, channels, 1, stride=2) if widens else nn.Identity()
        )

    def forward(self, features: Tensor) -> Tensor:
        return (self.body(features) + self.shortcut(features)).relu_()


def hbsa_features(architecture: Architecture) -> nn.Module:
    """Images to (batch, last width) features."""
    widths = architecture.widths
    return nn.Sequential(
        _normalised_convolution(architecture.input_channels, widths[0], 7, stride=2),
        # ReLU commutes with max pooling, and has a quarter of the work after it.
        nn.MaxPool2d(3, stride=2, padding=1),
        nn.ReLU(inplace=True),
        *(
            HBSABlock(incoming, channels, architecture)
            for incoming, channels in zip([widths[0], *widths[:-1]], widths, strict=True)
        ),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )


def _normalised_convolution(incoming: int, channels: int, side: int, *, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(incoming, channels, side, stride, padding=side // 2, bias=False),
        nn.BatchNorm2d(channels),
    )
