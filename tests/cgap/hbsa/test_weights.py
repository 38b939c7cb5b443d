import pickle

import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cgap.errors import CgapError
from cgap.hbsa.archive import pack
from cgap.hbsa.network import build_network
from cgap.hbsa.settings import Architecture, Recipe
from cgap.hbsa.weights import from_bytes, to_bytes

NAMES = ["Pixel 7", "téléphone"]


@pytest.fixture(scope="module")
def saved():
    return to_bytes(build_network(Architecture(depth=1, width=4), 2), Recipe(), NAMES)


@pytest.mark.parametrize("variant", ["full", "vim"])
def test_a_loaded_model_answers_as_the_saved_one(variant):
    torch.manual_seed(0)
    network = build_network(Architecture(variant, depth=2, width=4, input_channels=1), 2, seed=5)
    recipe, images = Recipe(patch=32, seed=5), torch.randn(2, 1, 32, 32)
    network(images)  # Moves the batch-norm statistics off their defaults.
    model = from_bytes(to_bytes(network, recipe, NAMES))
    assert (model.recipe, model.class_names) == (recipe, NAMES)
    assert torch.equal(model.network(images), network.eval()(images))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(data=st.data())
def test_a_flipped_bit_or_a_lost_tail_is_noticed(saved, data):
    position = data.draw(st.integers(0, len(saved) - 1))
    flipped = bytearray(saved)
    flipped[position] ^= 1
    for damaged in (bytes(flipped), saved[:position]):
        with pytest.raises(CgapError):
            from_bytes(damaged)


@pytest.mark.parametrize(
    "data",
    [
        pickle.dumps({"weights": [1.0]}),
        safetensors.torch.save({"weight": torch.ones(2)}),
        pack("checkpoint", {}, {}),
        pack("model", {}, {"architecture": {}, "recipe": {}, "class_names": NAMES}),
    ],
    ids=["pickle", "foreign", "checkpoint", "no weights"],
)
def test_other_files_are_refused(data):
    with pytest.raises(CgapError, match="model"):
        from_bytes(data)


def test_every_class_needs_a_name():
    with pytest.raises(CgapError, match="3 classes"):
        to_bytes(build_network(Architecture(width=4), 3), Recipe(), NAMES)
