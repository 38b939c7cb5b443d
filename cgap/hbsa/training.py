"""The training loop. It knows its rank, but not what runs it."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from cgap.errors import CgapError
from cgap.hbsa.archive import pack, unpack
from cgap.hbsa.cuda_graph import GraphedStep
from cgap.hbsa.network import Network, build_network
from cgap.hbsa.patches import Batch, PatchSampler, Pixels, network_input
from cgap.hbsa.record import Progress
from cgap.hbsa.settings import Architecture, Recipe

_KIND = "checkpoint"
_MOMENTS = ("exp_avg", "exp_avg_sq")


class Diverged(CgapError):
    """The loss is no longer a number."""


class Trainer:
    """One worker's part in a training run.

    Args:
        windows: HxWx3 uint8 arrays, the same on every worker.
        labels: One class number for each window.
        classes: Number of classes; some may have no window.
        wrap: Applied to the network once it is on `device`, e.g. `DistributedDataParallel`.
        cuda_graph: Whether an unwrapped network on CUDA replays its step as a graph.

    Attributes:
        network: The network itself, never the wrapped one.
        step: Steps done.
        total_steps: Steps in the whole run.
    """

    def __init__(
        self,
        windows: Sequence[Pixels],
        labels: ArrayLike,
        classes: int,
        architecture: Architecture,
        recipe: Recipe,
        *,
        device: str | torch.device = "cpu",
        wrap: Callable[[nn.Module], nn.Module] | None = None,
        rank: int = 0,
        world_size: int = 1,
        cuda_graph: bool = True,
    ) -> None:
        self._device = _available_device(device)
        self._recipe = recipe
        self._sampler = PatchSampler(windows, labels, recipe, rank=rank, world_size=world_size)
        self.network = build_network(architecture, classes, seed=recipe.seed).to(self._device)
        if self._sampler.labels.min() < 0 or self._sampler.labels.max() >= classes:
            raise CgapError(f"labels must lie between 0 and {classes - 1}")
        self.step = 0
        self.total_steps = recipe.total_steps(len(windows))
        self._wrapped = self.network if wrap is None else wrap(self.network)
        self._bfloat16 = _uses_bfloat16(self._device, recipe)

        graphed = cuda_graph and self._device.type == "cuda" and wrap is None and world_size == 1
        self._optimiser = torch.optim.AdamW(
            self.network.parameters(),
            # A graph would freeze a plain number at the value it had during capture.
            lr=torch.zeros((), device=self._device) if graphed else 0.0,
            weight_decay=recipe.weight_decay,
            fused=True if self._device.type == "cpu" else None,
            capturable=graphed,
        )
        self._update = GraphedStep(self._learn, self._device) if graphed else self._learn

    def run(self, end: int | None = None) -> Iterator[Progress]:
        """Train from `step` to `end`, by default the whole run. Checkpoint at any yield."""
        end = self.total_steps if end is None else min(end, self.total_steps)
        batch = self._sampler.batch(self.step)
        while self.step < end:
            metrics = self._launch(batch)
            self.step += 1
            # Cut before reading the metrics, so that it overlaps with a GPU's work.
            batch = self._sampler.batch(self.step)
            loss, accuracy = metrics.tolist()
            if not math.isfinite(loss):
                raise Diverged(f"training diverged at step {self.step}; lower the learning rate")
            yield Progress(self.step, loss, accuracy)

    def checkpoint(self) -> bytes:
        """The weights, the optimiser's state and the step, as safetensors."""
        tensors = dict(self.network.state_dict())
        for name, parameter in self.network.named_parameters():
            state = self._optimiser.state.get(parameter)
            for moment in _MOMENTS:
                tensors[f"{name}/{moment}"] = (
                    state[moment] if state else torch.zeros_like(parameter)
                )
        return pack(_KIND, tensors, {"step": self.step, "run": self._identity()})

    def restore(self, checkpoint: bytes) -> None:
        """Go on from a checkpoint of the same run, made on any device and number of workers."""
        if self.step:
            # A captured graph would keep updating the optimiser state that this replaces.
            raise CgapError("a checkpoint can only be restored before training starts")
        with unpack(_KIND, checkpoint) as (tensors, description):
            for part, value in self._identity().items():
                if description["run"][part] != value:
                    raise CgapError(f"the checkpoint is of another run: it differs in its {part}")
            states = {}
            for index, (name, parameter) in enumerate(self.network.named_parameters()):
                # Fused Adam takes for granted that moments are laid out like their parameter.
                states[index] = {
                    moment: torch.empty_like(parameter).copy_(tensors.pop(f"{name}/{moment}"))
                    for moment in _MOMENTS
                } | {"step": torch.tensor(float(description["step"]))}
            self.network.load_state_dict(tensors)
            self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": states})
            self.step = description["step"]

    def _identity(self) -> dict[str, Any]:
        return {
            "architecture": asdict(self.network.architecture),
            "recipe": asdict(self._recipe),
            "classes": self.network.classes,
            "labels": zlib.crc32(self._sampler.labels.tobytes()),
        }

    def _launch(self, batch: Batch) -> Tensor:
        # The caller may have run inference since the last step.
        if not self.network.training:
            self._wrapped.train()
        rate = self._recipe.learning_rate_at(self.step, self.total_steps)
        group = self._optimiser.param_groups[0]
        if group["capturable"]:
            group["lr"].fill_(rate)
        else:
            group["lr"] = rate
        patches, labels = (torch.from_numpy(array).to(self._device) for array in batch)
        return self._update(patches, labels)

    def _learn(self, patches: Tensor, labels: Tensor) -> Tensor:
        """One update; returns the loss and the accuracy without waiting for the device."""
        self._optimiser.zero_grad()
        images = network_input(patches, self._recipe, self.network.architecture.input_channels)
        # Graph capture does not allow autocast's cache of converted weights.
        with torch.autocast(
            self._device.type, torch.bfloat16, enabled=self._bfloat16, cache_enabled=False
        ):
            logits = self._wrapped(images)
        loss = functional.cross_entropy(logits.float(), labels)
        loss.backward()
        self._optimiser.step()
        return torch.stack([loss.detach(), (logits.argmax(1) == labels).float().mean()])


def fit(
    windows: Sequence[Pixels],
    labels: ArrayLike,
    classes: int,
    architecture: Architecture,
    recipe: Recipe,
    *,
    device: str | torch.device = "cpu",
) -> Network:
    """Train in this process from start to finish."""
    trainer = Trainer(windows, labels, classes, architecture, recipe, device=device)
    for _ in trainer.run():
        pass
    return trainer.network.eval()


def _available_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise CgapError(f"{name!r} is not a device; try cpu or cuda") from error
    if device.type != "cpu":
        found = torch.accelerator.current_accelerator(check_available=True)
        count = torch.accelerator.device_count() if found and found.type == device.type else 0
        if (device.index or 0) >= count:
            raise CgapError(f"cannot train on {device}: PyTorch finds {count} such GPUs here")
    return device


def _uses_bfloat16(device: torch.device, recipe: Recipe) -> bool:
    """Only with native support: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and recipe.cpu_bfloat16 and torch.cpu._is_avx512_bf16_supported()
