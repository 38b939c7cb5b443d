from dataclasses import replace

import numpy as np
import pytest
import torch

from cgap.errors import CgapError
from cgap.hbsa.inference import log_probabilities
from cgap.hbsa.settings import Architecture, Recipe
from cgap.hbsa.training import Trainer, fit

ARCHITECTURE = Architecture(depth=2, width=8, state_size=4)
RECIPE = Recipe(patch=32, steps=8, batch=12, learning_rate=0.01)
LABELS = [0, 1, 2] * 2


def photographs(seed):
    """Random shading; the camera shows only in which colour is the noisiest."""
    random = np.random.default_rng(seed)
    windows = []
    for label in LABELS:
        shape = (*random.integers(48, 96, 2), 3)
        scene = random.uniform(60, 140, 3) + random.random() * np.arange(shape[1])[:, None]
        noise = random.normal(size=shape) * np.where(np.arange(3) == label, 3, 1)
        windows.append((scene + noise).astype(np.uint8))
    return windows


def trainer(recipe=RECIPE, labels=LABELS, **options):
    return Trainer(photographs(0), labels, 3, ARCHITECTURE, recipe, **options)


@pytest.mark.parametrize("cpu_bfloat16", [False, True])
def test_a_planted_trace_is_recognised_in_new_scenes(cpu_bfloat16):
    recipe = replace(RECIPE, steps=60, cpu_bfloat16=cpu_bfloat16)
    network = fit(photographs(0), LABELS, 3, ARCHITECTURE, recipe)
    assert log_probabilities(network, recipe, photographs(1)).argmax(1).tolist() == LABELS


@pytest.mark.parametrize("stop", [0, 3])
def test_a_resumed_run_ends_on_the_same_bytes(stop):
    whole, first, second = trainer(), trainer(), trainer()
    expected = list(whole.run())
    progress = list(first.run(stop))
    second.restore(first.checkpoint())
    assert progress + list(second.run()) == expected
    assert [entry.step for entry in expected] == list(range(1, 9))
    assert second.checkpoint() == whole.checkpoint()


def test_inference_between_steps_does_not_disturb_training():
    watched = trainer()
    for found, expected in zip(watched.run(3), trainer().run(3), strict=True):
        assert found == expected
        log_probabilities(watched.network, RECIPE, photographs(1)[:1])


def test_the_wrapped_network_gets_the_workers_share():
    sizes = []

    def wrap(network):
        wrapped = torch.nn.Sequential(network)
        wrapped.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
        return wrapped

    worker = trainer(wrap=wrap, rank=1, world_size=3)
    list(worker.run(2))
    assert sizes == [4, 4]
    alone = trainer()
    alone.restore(worker.checkpoint())
    assert alone.step == 2


def test_a_checkpoint_that_does_not_fit_is_refused():
    started = trainer()
    list(started.run(1))
    checkpoint = started.checkpoint()
    with pytest.raises(CgapError, match="recipe"):
        trainer(replace(RECIPE, seed=1)).restore(checkpoint)
    with pytest.raises(CgapError, match="labels"):
        trainer(labels=LABELS[::-1]).restore(checkpoint)
    with pytest.raises(CgapError, match="damaged"):
        trainer().restore(checkpoint[:-1])
    with pytest.raises(CgapError, match="before training"):
        started.restore(checkpoint)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0, 1, 3] * 2}, "between 0 and 2"),
        ({"device": "cuda:99"}, "cannot train on cuda:99"),
        ({"device": "gpu"}, "not a device"),
        ({"recipe": replace(RECIPE, learning_rate=1e30)}, "diverged"),
    ],
)
def test_an_impossible_run_is_explained(options, message):
    with pytest.raises(CgapError, match=message):
        list(trainer(**options).run())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_the_cuda_graph_trains_like_eager_steps():
    graphed, eager = (
        [entry.loss for entry in trainer(device="cuda", cuda_graph=flag).run()]
        for flag in (True, False)
    )
    assert graphed == pytest.approx(eager, abs=0.05)
