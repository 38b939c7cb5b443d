"""What to build and how to train it. Importing this does not load PyTorch."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from cgap.errors import CgapError

Variant = Literal["full", "none", "SC", "BiSSM", "vim"]
Schedule = Literal["cosine", "constant"]
Placement = Literal["grid", "centre"]

# A JPEG macroblock; also a whole number of colour-filter periods.
ALIGNMENT = 16
# Batch normalisation needs two values per channel, and the last feature map may be 1x1.
MIN_WORKER_BATCH = 2

_MAX_CHANNELS = 4096
_WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class Architecture:
    """The shape of a network.

    Attributes:
        variant: The fusion layer's branches: both (`full`), attention (`SC`), the state-space
            model (`BiSSM`) or `none`. `vim` is the Vision Mamba baseline instead.
        depth: Number of blocks.
        width: Channels of the first block; each later block doubles them.
        state_size: States per channel in the state-space model.
        input_channels: 3 for RGB, 1 for luma.
    """

    variant: Variant = "full"
    depth: int = 3
    width: int = 64
    state_size: int = 16
    input_channels: int = 3

    def __post_init__(self) -> None:
        _check_choice("variant", self.variant, get_args(Variant))
        _check_whole("depth", self.depth, 1, 8)
        _check_whole("width", self.width, 4)
        _check_whole("state_size", self.state_size, 1, 256)
        _check_choice("input_channels", self.input_channels, (1, 3))
        if self.widths[-1] > _MAX_CHANNELS:
            raise CgapError(
                f"width {self.width} at depth {self.depth} gives {self.widths[-1]} channels in "
                f"the last block; the most allowed is {_MAX_CHANNELS}"
            )

    @property
    def widths(self) -> list[int]:
        """Channels of each block."""
        return [self.width * 2**block for block in range(self.depth)]


@dataclass(frozen=True)
class Recipe:
    """What a network sees and how it is trained.

    Attributes:
        patch: Side of the network's input in pixels, a multiple of 16.
        high_pass: Whether to subtract the scene from each patch.
        clip: Grey levels at which the high-pass is cut off.
        placement: Patches from anywhere on the 16 px `grid`, or the `centre` one alone.
        grid: The most patches along each side of a window at inference.
        steps: Length of training; None when `epochs` is set.
        epochs: Length of training in patches per window; None when `steps` is set.
        batch: Patches per step, over all workers.
        learning_rate: Adam's peak rate.
        schedule: `cosine` decay after a short warm-up, or `constant`.
        weight_decay: Decoupled decay; 0 gives plain Adam.
        cpu_bfloat16: Train in bfloat16 on a CPU that has instructions for it.
        seed: Fixes the first weights and every batch.
    """

    patch: int = 128
    high_pass: bool = True
    clip: float = 4.0
    placement: Placement = "grid"
    grid: int = 4
    steps: int | None = 800
    epochs: int | None = None
    batch: int = 32
    learning_rate: float = 0.002
    schedule: Schedule = "cosine"
    weight_decay: float = 0.05
    cpu_bfloat16: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        _check_whole("patch", self.patch, ALIGNMENT, 1024)
        if self.patch % ALIGNMENT:
            raise CgapError(f"patch must be a multiple of {ALIGNMENT}, not {self.patch}")
        if (self.steps is None) == (self.epochs is None):
            raise CgapError("set either steps or epochs, and leave the other as None")
        if self.epochs is None:
            _check_whole("steps", self.steps, 1)
        else:
            _check_whole("epochs", self.epochs, 1)
        _check_whole("grid", self.grid, 1)
        _check_whole("batch", self.batch, MIN_WORKER_BATCH)
        _check_whole("seed", self.seed, 0, 2**63 - 1)
        _check_number("clip", self.clip)
        _check_number("learning_rate", self.learning_rate)
        _check_number("weight_decay", self.weight_decay, allow_zero=True)
        _check_choice("placement", self.placement, get_args(Placement))
        _check_choice("schedule", self.schedule, get_args(Schedule))
        _check_choice("high_pass", self.high_pass, (True, False))
        _check_choice("cpu_bfloat16", self.cpu_bfloat16, (True, False))

    def total_steps(self, window_count: int) -> int:
        """Steps in a whole run on that many training windows."""
        if self.steps is not None:
            return self.steps
        assert self.epochs is not None
        return self.epochs * math.ceil(window_count / self.batch)

    def learning_rate_at(self, step: int, total_steps: int) -> float:
        """The rate for a step counted from 0. It has no state, so a resumed run needs none."""
        if self.schedule == "constant":
            return self.learning_rate
        warm_up = min(1.0, (step + 1) / (_WARM_UP_SHARE * total_steps))
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / total_steps)) / 2


def _check_whole(name: str, value: object, low: int, high: float = math.inf) -> None:
    if type(value) is not int or not low <= value <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise CgapError(f"{name} must be a whole number {bounds}, not {value!r}")


def _check_number(name: str, value: object, *, allow_zero: bool = False) -> None:
    if not (
        isinstance(value, int | float)
        and math.isfinite(value)
        and (value >= 0 if allow_zero else value > 0)
    ):
        bounds = "of at least 0" if allow_zero else "above 0"
        raise CgapError(f"{name} must be a number {bounds}, not {value!r}")


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise CgapError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")


PRESETS: dict[str, tuple[Architecture, Recipe]] = {
    "gpu": (Architecture(), Recipe()),
    # Half the side and half the width leave 1/14 of a step's arithmetic, which buys more steps.
    "cpu": (
        Architecture(width=32, state_size=8),
        Recipe(patch=64, grid=5, steps=1200, learning_rate=0.006, cpu_bfloat16=True),
    ),
    "paper": (
        Architecture(),
        Recipe(
            patch=224,
            high_pass=False,
            placement="centre",
            steps=None,
            epochs=100,
            learning_rate=0.001,
            schedule="constant",
            weight_decay=0.0,
        ),
    ),
    # For the demo, and for a first look at a few cameras.
    "small": (
        Architecture(depth=2, width=16, state_size=4),
        Recipe(patch=32, steps=200, learning_rate=0.006),
    ),
}


def preset(name: str) -> tuple[Architecture, Recipe]:
    """The settings named `gpu`, `cpu`, `paper` or `small`."""
    _check_choice("preset", name, tuple(PRESETS))
    return PRESETS[name]
