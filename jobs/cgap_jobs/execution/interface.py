"""What every runner offers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Re-scoring keeps a core busy for each search, and each holds a CUDA context.
SEARCHES_PER_GPU = 8


class Runner(Protocol):
    name: str
    workers: int

    def map(self, step: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Results in the order of `items`. A `CgapError` in a step is raised as it is."""

    def on_other_nodes(self, step: Callable[[], object]) -> None:
        """Run a check once on each working node but this one. Its `CgapError` names the node."""

    def on_gpus(self, steps_per_gpu: int = SEARCHES_PER_GPU) -> "Runner":
        """A runner whose steps each get a share of a GPU, where the cluster has one that works."""
