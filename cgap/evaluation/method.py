"""What a method is given in a draw, and what it answers. It never sees a test photo's label."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from cgap.evaluation.features import Arrays, Feature
from cgap.evaluation.options import Options
from cgap.methods.inputs import UNLABELLED
from cgap.reading.window import SIDES

Side = Annotated[int, Field(ge=SIDES[0], le=SIDES[-1])]


@dataclass(frozen=True)
class Task:
    """Photos are row numbers, of which `load` gives a feature."""

    references: dict[int, str]  # and their labels
    pool: list[int]
    test: list[int]
    load: Callable[[Feature, int], Arrays]
    seed: int = 0
    device: str = "auto"

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.references.values()))

    @property
    def training_rows(self) -> list[int]:
        return [*self.references, *self.pool]

    def training_labels(self) -> np.ndarray:
        """A place in `classes` for each of `training_rows`, and -1 for the pool."""
        places = {label: place for place, label in enumerate(self.classes)}
        known = [places[label] for label in self.references.values()]
        return np.array(known + [UNLABELLED] * len(self.pool))

    def stack(self, feature: Feature, name: str, rows: Sequence[int]) -> np.ndarray:
        return np.stack([self.load(feature, row)[name] for row in rows])

    def named(self, rows: Sequence[int], places: np.ndarray) -> dict[int, str]:
        """The class of each row whose place is not -1."""
        classes = self.classes
        return {r: classes[p] for r, p in zip(rows, places, strict=True) if p != UNLABELLED}

    def by_class(self, scores: np.ndarray) -> dict[int, dict[str, float]]:
        """From (test photos, classes)."""
        rows = zip(self.test, scores.tolist(), strict=True)
        return {row: dict(zip(self.classes, own, strict=True)) for row, own in rows}


@dataclass(frozen=True)
class Answers:
    """Labels by row. None stands for a kind of answer that the method does not give."""

    closest: dict[int, str]
    matches: dict[int, str] | None = None
    pseudo_labels: dict[int, str] | None = None
    facts: dict[str, int] = field(default_factory=dict)
    # Against each class that the photo could be compared with; higher is likelier.
    scores: dict[int, dict[str, float]] = field(default_factory=dict)


class Method(Options):
    """A method's settings, and how to run it."""

    trains_network: ClassVar[bool] = False

    @abstractmethod
    def features(self, *, reference: bool) -> tuple[Feature, ...]:
        """What it loads of a reference, or of any other photo."""

    @abstractmethod
    def answer(self, task: Task) -> Answers: ...
