"""What a user may ask of a training run. Importing this does not load PyTorch."""

import math
from dataclasses import dataclass, replace

from cgap.errors import CgapError
from cgap.hbsa.settings import MIN_WORKER_BATCH, Architecture, Recipe, preset

DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class TrainingOptions:
    """
    Attributes:
        preset: One of `cgap.hbsa.settings.PRESETS`; by default that of the device.
        device: `auto` takes a GPU where there is one.
        workers: Data-parallel Ray Train workers.
        steps: Replaces the preset's length.
        min_pce: Matches below this score are not trained on.
        state: A folder or URI for checkpoints, outside the case; by default in the user's cache.
    """

    preset: str | None = None
    device: str = "auto"
    workers: int | None = None
    steps: int | None = None
    seed: int = 0
    min_pce: float = 0.0
    state: str | None = None

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise CgapError(f"device must be one of {', '.join(DEVICES)}, not {self.device!r}")
        if not 0 <= self.min_pce < math.inf:
            raise CgapError(f"min_pce must be a number of at least 0, not {self.min_pce!r}")
        most = self.settings("cpu")[1].batch // MIN_WORKER_BATCH
        if self.workers is not None and not 1 <= self.workers <= most:
            raise CgapError(f"a batch can be shared by 1 to {most} workers, not {self.workers}")

    def settings(self, device: str) -> tuple[Architecture, Recipe]:
        architecture, recipe = preset(self.preset or ("gpu" if device == "cuda" else "cpu"))
        if self.steps is not None:
            recipe = replace(recipe, steps=self.steps, epochs=None)
        return architecture, replace(recipe, seed=self.seed)
