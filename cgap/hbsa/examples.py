"""Labelled windows, split into those to train on and those held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cgap.hbsa.fusion import fit_weight, held_out_loss
from cgap.hbsa.inference import log_probabilities
from cgap.hbsa.labels import Label
from cgap.hbsa.network import Network
from cgap.hbsa.patches import Pixels
from cgap.hbsa.settings import ALIGNMENT, Recipe
from cgap.reading.decoding import Window, read_window

WINDOW_SIDE = 512


def window_of(data: bytes, read: Callable[..., Window] = read_window) -> Pixels:
    """What the network sees of a file."""
    planes = read(data, mode="RGB", largest=WINDOW_SIDE, align=ALIGNMENT).planes
    return np.ascontiguousarray(planes.transpose(1, 2, 0))


class Assessment(NamedTuple):
    """A network on the held-out photos."""

    answers: list[tuple[str, int, int]]  # sha256, its camera, the network's answer
    loss: float
    accuracy: float
    weight: float  # that it deserves in `closest`


@dataclass(frozen=True)
class Examples:
    cameras: Sequence[str]
    labels: Sequence[Label]
    windows: Sequence[Pixels]
    held_out: np.ndarray  # a mask

    def to_train_on(self, min_pce: float) -> list[int]:
        """The threshold leaves the held-out photos alone, so that all trials face the same."""
        free = np.flatnonzero(~self.held_out).tolist()
        return [place for place in free if self.labels[place].pce >= min_pce]

    def training_set(self, min_pce: float) -> tuple[list[Pixels], np.ndarray, int]:
        """Windows, labels and the number of classes: the first arguments of `Trainer` and `fit`."""
        return *self._at(self.to_train_on(min_pce)), len(self.cameras)

    def assess(self, network: Network, recipe: Recipe) -> Assessment:
        places = np.flatnonzero(self.held_out).tolist()
        windows, cameras = self._at(places)
        scores = log_probabilities(network, recipe, windows)
        answers = scores.argmax(axis=1)
        hashes = [self.labels[place].sha256 for place in places]
        return Assessment(
            list(zip(hashes, cameras.tolist(), answers.tolist(), strict=True)),
            held_out_loss(scores, cameras),
            float(np.mean(answers == cameras)),
            fit_weight(scores, cameras),
        )

    def _at(self, places: Sequence[int]) -> tuple[list[Pixels], np.ndarray]:
        return [self.windows[p] for p in places], np.array([self.labels[p].camera for p in places])
