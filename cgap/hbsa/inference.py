"""Classify windows with a trained network."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray

from cgap.hbsa.network import Network
from cgap.hbsa.patches import Pixels, network_input, patch_grid
from cgap.hbsa.settings import Recipe

# A CPU wants activations that stay in cache; a GPU wants few launches.
_CPU_BATCH_PIXELS = 2**18
_GPU_BATCH_PIXELS = 2**21


@torch.inference_mode()
def log_probabilities(
    network: Network, recipe: Recipe, windows: Sequence[Pixels]
) -> NDArray[np.float32]:
    """(windows, classes) log-probabilities: the mean over each patch grid, normalised again.

    Runs in float32 on the network's device, and leaves the network in evaluation mode.
    """
    network.eval()
    batch_pixels = _CPU_BATCH_PIXELS if network.device.type == "cpu" else _GPU_BATCH_PIXELS
    sums = torch.zeros(len(windows), network.classes)
    counts = torch.zeros(len(windows), 1)
    stream = _owned_patches(windows, recipe)
    while batch := list(islice(stream, max(batch_pixels // recipe.patch**2, 1))):
        owners = torch.tensor([owner for owner, _ in batch])
        patches = torch.from_numpy(np.stack([patch for _, patch in batch])).to(network.device)
        logits = network(network_input(patches, recipe, network.architecture.input_channels))
        sums.index_add_(0, owners, logits.log_softmax(1).cpu())
        counts.index_add_(0, owners, torch.ones(len(batch), 1))
    return (sums / counts).log_softmax(1).numpy()


def _owned_patches(windows: Sequence[Pixels], recipe: Recipe) -> Iterator[tuple[int, Pixels]]:
    for owner, window in enumerate(windows):
        for patch in patch_grid(window, recipe):
            yield owner, patch
