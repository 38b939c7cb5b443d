"""Plain PRNU matching, as a method to evaluate."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pydantic import PositiveFloat

from cgap.evaluation.features import WHOLE_FRAME, Feature
from cgap.evaluation.method import Answers, Method, Side, Task
from cgap.methods.prnu import estimate_fingerprint
from cgap.methods.prnu_matching import match_fingerprints


class SameSize(NamedTuple):
    labels: list[str]
    fingerprints: np.ndarray


class Prnu(Method):
    side: Side | None = None  # the whole frame
    pce_threshold: PositiveFloat = 60.0

    def features(self, *, reference: bool) -> tuple[Feature, ...]:
        return (Feature("prnu", self.side or WHOLE_FRAME),)

    def answer(self, task: Task) -> Answers:
        """A photo of a size that no reference has gets no answer."""
        known = list(self._enrolled(task))
        closest, matches, scores = {}, {}, {}
        for row in task.test:
            planes, is_match = self._planes(task, row), {}
            own: dict[str, float] = {}
            for labels, fingerprints in known:
                for residual, luma in _lying_like(planes, fingerprints.shape[1:]):
                    found = match_fingerprints(
                        residual[None], luma[None], fingerprints, pce_threshold=self.pce_threshold
                    )
                    # In standard deviations, so that frames of all sizes share one scale.
                    values = (found.each_ncc[0] * np.sqrt(luma.size)).tolist()
                    is_match[max(values)] = found.is_match[0]
                    for label, value in zip(labels, values, strict=True):
                        own[label] = max(value, own.get(label, value))
            if own:
                scores[row], closest[row] = own, max(own, key=own.__getitem__)
                if is_match[max(is_match)]:
                    matches[row] = closest[row]
        return Answers(closest, matches, scores=scores)

    def _enrolled(self, task: Task) -> Iterator[SameSize]:
        """A class has a fingerprint for each size that its references have as stored."""
        by_size: dict[tuple[int, ...], dict[str, np.ndarray]] = defaultdict(dict)
        for label in task.classes:
            own = defaultdict(list)
            for row in (row for row, name in task.references.items() if name == label):
                planes = self._planes(task, row)
                own[planes.shape].append(planes)
            for size, photos in own.items():
                by_size[size][label] = estimate_fingerprint(*zip(*photos, strict=True))
        while by_size:
            _, found = by_size.popitem()
            yield SameSize(list(found), np.stack(list(found.values())))

    def _planes(self, task: Task, row: int) -> np.ndarray:
        """(2, height, width): the residual and the luma."""
        (feature,) = self.features(reference=False)
        arrays = task.load(feature, row)
        return np.array([arrays["residual"], arrays["luma"]], np.float32)


def _lying_like(planes: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """A photo that was stored upright was turned one way or the other."""
    if planes.shape[1:] == shape:
        return [planes]
    turns = (1, 3) if planes.shape[:0:-1] == shape else ()
    return [np.rot90(planes, turn, axes=(1, 2)) for turn in turns]
