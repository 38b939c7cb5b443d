"""Each test photo's scores, and the ROC curve that follows from them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import auc, roc_curve

from cgap.evaluation.method import Answers

MOST_POINTS = 200


class PhotoScores(NamedTuple):
    path: str
    true: str
    is_known: bool  # whether its class had references
    closest: str
    match: str
    true_score: float | None
    best_other: str
    best_other_score: float | None

    @classmethod
    def of(cls, row: int, path: str, true: str, is_known: bool, answers: Answers) -> "PhotoScores":
        others = {label: float(f"{s:.6g}") for label, s in answers.scores.get(row, {}).items()}
        own = others.pop(true, None)
        other = max(others, key=others.__getitem__, default="")
        closest, match = answers.closest.get(row, ""), (answers.matches or {}).get(row, "")
        return cls(path, true, is_known, closest, match, own, other, others.get(other))


def roc(photos: Iterable[PhotoScores]) -> dict[str, Any]:
    """In percent: photos that reach a score against some wrong class, and against their own.

    A comparison that could not be made reaches no score.
    """
    photos = list(photos)
    genuine = [photo.true_score for photo in photos if photo.is_known]
    scores = np.array(genuine + [photo.best_other_score for photo in photos], float)
    if not genuine or np.isnan(scores).all():
        return {"auc": None, "roc": []}
    scores = np.nan_to_num(scores, nan=np.nanmin(scores) - 1)
    false, true, _ = roc_curve(np.arange(len(scores)) < len(genuine), scores)
    # The lowest false rates matter most, so that end keeps the most points.
    kept = np.arange(len(false))
    if len(kept) > MOST_POINTS:
        kept = np.unique(np.geomspace(1, len(kept), MOST_POINTS).round().astype(int) - 1)
    points = 100 * np.stack([false, true], axis=1)[kept]
    return {"auc": 100 * float(auc(false, true)), "roc": points.round(4).tolist()}
