import numpy as np
import pytest
import torch

from cgap.hbsa.inference import log_probabilities
from cgap.hbsa.network import build_network
from cgap.hbsa.patches import network_input, patch_grid
from cgap.hbsa.settings import Architecture, Recipe, preset

ARCHITECTURE = Architecture(depth=1, width=8, state_size=2)


def test_each_window_gets_the_mean_of_its_own_patches_across_batches():
    network, recipe = build_network(ARCHITECTURE, 4), Recipe(high_pass=False)
    random = np.random.default_rng(0)
    windows = [
        random.integers(0, brightest, (*size, 3), np.uint8)
        for brightest, size in [(30, (384, 384)), (256, (512, 400)), (120, (50, 130))]
    ]
    found = log_probabilities(network, recipe, windows)
    assert found.dtype == np.float32
    for row, window in zip(found, windows, strict=True):
        logits = network(network_input(torch.from_numpy(patch_grid(window, recipe)), recipe, 3))
        np.testing.assert_allclose(row, logits.mean(0).log_softmax(0).detach(), atol=1e-5)


def test_no_windows_give_no_rows():
    assert log_probabilities(build_network(ARCHITECTURE, 4), Recipe(), []).shape == (0, 4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu():
    architecture, recipe = preset("small")
    network = build_network(architecture, 3)
    windows = list(np.random.default_rng(0).integers(0, 256, (2, 256, 256, 3), np.uint8))
    expected = log_probabilities(network, recipe, windows)
    found = log_probabilities(network.cuda(), recipe, windows)
    np.testing.assert_allclose(found, expected, atol=1e-3)
