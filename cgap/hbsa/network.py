"""A whole classifier, built from its settings."""

import torch
from torch import Tensor, nn

from cgap.errors import CgapError
from cgap.hbsa.blocks import hbsa_features
from cgap.hbsa.settings import Architecture
from cgap.hbsa.vim import VimFeatures


class Network(nn.Module):
    """Maps (batch, channels, side, side) images to (batch, classes) logits."""

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.classes = classes
        is_vim = architecture.variant == "vim"
        self.features = VimFeatures(architecture) if is_vim else hbsa_features(architecture)
        self.classifier = nn.Linear(architecture.widths[-1], classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier(self.features(images))

    @property
    def device(self) -> torch.device:
        return self.classifier.weight.device


def build_network(architecture: Architecture, classes: int, *, seed: int = 0) -> Network:
    """An untrained network on the CPU. The caller's random state is left as it was."""
    if classes < 2:
        raise CgapError(f"a classifier needs at least 2 cameras, not {classes}")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Network(architecture, classes)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
