"""Plain PRNU matching, as a method to evaluate."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveFloat

from cgap.evaluation.features import Feature
from cgap.evaluation.method import Answers, Method, Side, Task
from cgap.methods.inputs import UNLABELLED
from cgap.methods.prnu import estimate_fingerprint
from cgap.methods.prnu_matching import match_fingerprints

# Residuals are large, so only this many are in memory at once.
BATCH = 32


class Prnu(Method):
    side: Side = 512
    pce_threshold: PositiveFloat = 60.0

    def features(self, *, reference: bool) -> tuple[Feature, ...]:
        return (Feature("prnu", self.side),)

    def answer(self, task: Task) -> Answers:
        own = ([r for r, label in task.references.items() if label == c] for c in task.classes)
        fingerprints = np.stack([estimate_fingerprint(*self._planes(task, rows)) for rows in own])
        closest, matches = {}, {}
        for start in range(0, len(task.test), BATCH):
            rows = task.test[start : start + BATCH]
            found = match_fingerprints(
                *self._planes(task, rows), fingerprints, pce_threshold=self.pce_threshold
            )
            closest.update(task.named(rows, found.nearest))
            matches.update(task.named(rows, np.where(found.is_match, found.nearest, UNLABELLED)))
        return Answers(closest, matches)

    def _planes(self, task: Task, rows: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        loaded = [task.load(Feature("prnu", self.side), row) for row in rows]
        return (
            np.array([arrays["residual"] for arrays in loaded], np.float32),
            np.array([arrays["luma"] for arrays in loaded], np.float32),
        )
