"""What is kept about a training run, beside its weights. Importing this does not load PyTorch."""

import json
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from cgap.hbsa.settings import Architecture, Recipe


class Progress(NamedTuple):
    """Steps done so far, with the loss and the accuracy on one worker's training patches."""

    step: int
    loss: float
    accuracy: float


class Trial(NamedTuple):
    """One trial of a search. Its loss and accuracy are on held-out photos."""

    variant: str
    depth: int
    width: int
    learning_rate: float
    min_pce: float
    steps: int
    loss: float | None  # None if it diverged
    accuracy: float | None
    chosen: bool


@dataclass(frozen=True)
class TrainingRecord:
    """
    Attributes:
        cameras: The network's classes, in order.
        references: The (camera, sha256) pairs on which all labels rest.
        weight: Of the network in `closest`.
        min_pce: The lowest score of a pseudo-label that was trained on.
        trained_on: The hash of each training photo.
        held_out: (sha256, its camera's number, the network's answer) for each held-out photo.
        ran: Where it was trained, in words.
    """

    cameras: list[str]
    references: list[tuple[str, str]]
    weight: float
    architecture: Architecture
    recipe: Recipe
    min_pce: float
    trained_on: list[str]
    held_out: list[tuple[str, int, int]]
    curve: list[Progress]
    trials: list[Trial]
    ran: str

    @property
    def held_out_right(self) -> int:
        return sum(camera == answer for _, camera, answer in self.held_out)

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        plain = json.loads(data)
        typed: dict[str, Any] = {
            "architecture": Architecture(**plain["architecture"]),
            "recipe": Recipe(**plain["recipe"]),
            "references": [tuple(reference) for reference in plain["references"]],
            "held_out": [tuple(photo) for photo in plain["held_out"]],
            "curve": [Progress(*point) for point in plain["curve"]],
            "trials": [Trial(*trial) for trial in plain["trials"]],
        }
        return cls(**plain | typed)
