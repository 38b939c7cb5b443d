"""Split a labelled set into references, pool and test photos."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Self

from pydantic import Field, PositiveInt

from cgap.errors import CgapError
from cgap.evaluation.options import Options

FLAT = "flat"


class Sample(NamedTuple):
    """What is known of one photo. The model and the scene may be empty."""

    camera: str
    model: str = ""
    scene: str = ""


class Protocol(Options):
    """How photos are drawn; docs/evaluation.md describes each option."""

    shots: PositiveInt = 5
    label: Literal["device", "model"] = "device"
    one_scene: bool = False
    unknown: float = Field(default=0.0, ge=0, lt=1)
    siblings_unknown: bool = False
    held_out: float = Field(default=0.0, ge=0, lt=1)
    classes: int | None = Field(default=None, ge=2)
    pool_per_class: PositiveInt | None = None
    one_device: bool = False
    flat_fields: bool = True

    def label_of(self, sample: Sample) -> str:
        return sample.model if self.label == "model" else sample.camera

    def within(self, samples: Sequence[Sample]) -> Self:
        """With no more classes than the set has, so that one sweep serves sets of any size."""
        if self.classes is None:
            return self
        present = len(_by_label(_eligible(samples, self), samples, self))
        return self.model_copy(update={"classes": min(self.classes, present)})


class Draw(NamedTuple):
    """Row numbers. The test photos are the pool itself, unless some were held out."""

    references: list[int]
    pool: list[int]
    test: list[int]


def draw(samples: Sequence[Sample], protocol: Protocol, seed: int) -> Draw:
    """The same samples, in the same order, give the same draw for a seed."""
    rng = random.Random(seed)
    rows_of = _by_label(_eligible(samples, protocol), samples, protocol)
    if protocol.classes:
        if protocol.classes > len(rows_of):
            raise CgapError(f"cannot draw {protocol.classes} classes from {len(rows_of)}")
        rows_of = {label: rows_of[label] for label in rng.sample(sorted(rows_of), protocol.classes)}

    references: list[int] = []
    enrolled_models = set()
    for label in rng.sample(sorted(rows_of), round(len(rows_of) * (1 - protocol.unknown))):
        rows = rows_of[label]
        model = samples[rows[0]].model
        if not (protocol.siblings_unknown and model in enrolled_models):
            enrolled_models.add(model)
            # Every class keeps a photo to test.
            count = min(protocol.shots, len(rows) - 1)
            references += rng.sample(_candidates(rows, samples, protocol), count)
    if (known := len(_by_label(references, samples, protocol))) < 2:
        raise CgapError(
            f"an evaluation needs 2 known classes of at least 2 photos, and this draw has {known}"
        )

    rest = sorted({row for rows in rows_of.values() for row in rows} - set(references))
    rng.shuffle(rest)
    pool, test = set(), set()
    for rows in _by_label(rest, samples, protocol).values():
        kept = rows[: protocol.pool_per_class]
        aside = max(round(protocol.held_out * len(kept)), 1) if protocol.held_out else 0
        pool.update(kept[aside:])
        test.update(kept[:aside] or kept)
    return Draw(references, [r for r in rest if r in pool], [r for r in rest if r in test])


def _eligible(samples: Sequence[Sample], protocol: Protocol) -> list[int]:
    if protocol.one_scene and not any(sample.scene for sample in samples):
        raise CgapError("references from one scene need scenes: subfolders, or a `scene` column")
    first_device: dict[str, str] = {}
    for sample in sorted(samples):
        first_device.setdefault(sample.model, sample.camera)
    return [
        row
        for row, sample in enumerate(samples)
        if (protocol.flat_fields or sample.scene != FLAT)
        and (not protocol.one_device or sample.camera == first_device[sample.model])
    ]


def _by_label(
    rows: Iterable[int], samples: Sequence[Sample], protocol: Protocol
) -> dict[str, list[int]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[protocol.label_of(samples[row])].append(row)
    return grouped


def _candidates(rows: list[int], samples: Sequence[Sample], protocol: Protocol) -> list[int]:
    """With `one_scene`, a class's largest scene, provided that it can fill the shots."""
    ((scene, size),) = Counter(samples[row].scene for row in rows).most_common(1)
    if protocol.one_scene and size >= protocol.shots:
        return [row for row in rows if samples[row].scene == scene]
    return rows
