"""One training run as every executor drives it: in stretches, with a curve and checkpoints."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cgap.hbsa import weights
from cgap.hbsa.examples import Examples
from cgap.hbsa.record import Progress, Trial
from cgap.hbsa.settings import Architecture, Recipe
from cgap.hbsa.training import Trainer

if TYPE_CHECKING:
    from ray.train import Checkpoint

CURVE_POINTS = 100
STATE, WEIGHTS, CURVE = "state.safetensors", "weights.safetensors", "curve.json"


class Plan(NamedTuple):
    architecture: Architecture
    recipe: Recipe
    min_pce: float
    device: str


@dataclass(frozen=True)
class Trained:
    weights: bytes
    curve: list[Progress]
    min_pce: float
    ran: str
    trials: list[Trial] = field(default_factory=list)


class Session:
    """`placement` holds further arguments of `Trainer`."""

    def __init__(self, examples: Examples, plan: Plan, **placement: Any) -> None:
        self._examples, self._plan = examples, plan
        placement.setdefault("device", plan.device)
        self.trainer = Trainer(
            *examples.training_set(plan.min_pce), plan.architecture, plan.recipe, **placement
        )
        self.curve: list[Progress] = []

    def stretches(self, count: int) -> Iterator[int]:
        """Train to the end, and pause after each of `count` parts to give its number, from 1."""
        trainer = self.trainer
        per_point = max(trainer.total_steps // CURVE_POINTS, 1)
        for number in range(1, count + 1):
            end = -(-trainer.total_steps * number // count)
            if trainer.step >= end:
                continue
            while trainer.step < end:
                steps = list(trainer.run(min(trainer.step + per_point, end)))
                _, loss, accuracy = np.mean(steps, axis=0).round(4).tolist()
                self.curve.append(Progress(trainer.step, loss, accuracy))
            yield number

    def weights(self) -> bytes:
        return weights.to_bytes(self.trainer.network, self._plan.recipe, self._examples.cameras)

    def save(self, folder: str) -> None:
        Path(folder, STATE).write_bytes(self.trainer.checkpoint())
        Path(folder, WEIGHTS).write_bytes(self.weights())
        Path(folder, CURVE).write_text(json.dumps(self.curve))

    def resume(self, checkpoint: "Checkpoint | None") -> None:
        if checkpoint:
            with checkpoint.as_directory() as folder:
                self.trainer.restore(Path(folder, STATE).read_bytes())
                _, self.curve = read_saved(folder)


def read_saved(folder: str) -> tuple[bytes, list[Progress]]:
    """The weights and the curve."""
    points = json.loads(Path(folder, CURVE).read_text())
    return Path(folder, WEIGHTS).read_bytes(), [Progress(*point) for point in points]
