"""A camera's fingerprint over the whole frame, from its references alone."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import safetensors.numpy

from cgap.frames.whole import Whole, cell_energy, cell_sums, measure_whole
from cgap.grouping.strength import blend, measured_strength
from cgap.reading.decoding import read_luma
from cgap.residuals.cells import CELL_PIXELS
from cgap.residuals.periodic import NULL_VARIANCE

MOST_REFERENCES = 8
MOST_PIXELS = 64_000_000
AGREEING_SCORE = 4.5
LEVELS_PER_DEVIATION = 16

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class FramePlan:
    """Which references make a frame."""

    size: Size
    references: tuple[tuple[str, int], ...]  # hash, and turn from the frame to the photo
    linked: bool  # whether their windows already showed them to be one sensor

    @property
    def key(self) -> str:
        return hashlib.sha256(repr((self.references, self.linked)).encode()).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Frame:
    size: Size
    levels: np.ndarray  # int8: the summed residual, in `unit`s
    unit: float
    sketch: np.ndarray  # int8
    signal: np.ndarray  # per cell, the references' summed energies
    strength: float
    certainty: float
    response: float

    def to_bytes(self) -> bytes:
        facts = np.array([*self.size, self.unit, self.strength, self.certainty, self.response])
        arrays = {"levels": self.levels, "sketch": self.sketch, "signal": self.signal}
        return safetensors.numpy.save(arrays | {"facts": facts})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        width, height, unit, *measures = arrays.pop("facts").tolist()
        size = int(width), int(height)
        return cls(size, arrays["levels"], unit, arrays["sketch"], arrays["signal"], *measures)


def build_frame(plan: FramePlan, read: Callable[[str], bytes]) -> Frame:
    """`read` gives a reference's bytes by hash. The frame is blank if they do not agree."""
    wholes = [measure_whole(read_luma(read(sha256)), turn) for sha256, turn in plan.references]
    energies = [cell_energy(whole.residual) for whole in wholes]
    residual = np.zeros_like(wholes[0].residual)
    sketch, signal, squares = np.zeros_like(wholes[0].sketch), np.zeros_like(energies[0]), 0.0
    kept = range(len(wholes)) if plan.linked else _majority(wholes, energies)
    for number in kept:
        residual += wholes[number].residual
        sketch += wholes[number].sketch
        signal += energies[number]
        squares += float(np.square(energies[number]).sum())
    energy = cell_energy(residual)
    strength = blend(measured_strength(energy, signal, squares) if len(kept) > 1 else (1.0, 0.0))
    unit = float(np.sqrt(energy.mean())) / LEVELS_PER_DEVIATION or 1.0
    residual /= np.float32(unit)
    levels = np.rint(residual, out=residual).clip(-127, 127, out=residual).astype(np.int8)
    response = float(np.mean([whole.response for whole in wholes]))
    return Frame(plan.size, levels, unit, sketch, signal, *strength, response)


def _majority(wholes: Sequence[Whole], energies: Sequence[np.ndarray]) -> list[int]:
    """The references that link to each other, if they are more than half."""
    labels = np.arange(len(wholes))
    for a, b in combinations(labels.tolist(), 2):
        variance = CELL_PIXELS * NULL_VARIANCE * float((energies[a] * energies[b]).sum())
        if cell_sums(wholes[a].residual, wholes[b].residual).sum() > AGREEING_SCORE * variance**0.5:
            labels[labels == labels[b]] = labels[a]
    largest = np.flatnonzero(labels == np.bincount(labels).argmax()).tolist()
    return largest if 2 * len(largest) > len(wholes) else []
