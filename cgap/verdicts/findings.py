"""The answer for each photo."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from cgap.grouping.fingerprint import Fingerprint
from cgap.residuals.photo import Photo
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.rules import Ruling, rule_on
from cgap.verdicts.scoring import Scorer

VERDICTS = ("match", "inconclusive", "no_match", "not_assessable", "unreadable")
# The traces disagree with a match when they favour another camera by this log-probability.
CLEAR_DISAGREEMENT = 5.0


class Candidate(NamedTuple):
    camera: str
    pce: float
    rotation: int


@dataclass(frozen=True)
class Finding:
    """One row of `results.csv`, and the likeliest cameras."""

    path: str
    sha256: str
    verdict: str
    camera: str = ""
    closest: str = ""
    pce: float | None = None
    rotation: int | None = None
    group: str = ""
    reason: str = ""
    support: str = ""
    disagreement: str = ""
    width: int | None = None
    height: int | None = None
    candidates: tuple[Candidate, ...] = ()

    def row(self) -> dict[str, object]:
        return {column: getattr(self, column) for column in COLUMNS}

    def as_json(self) -> dict[str, object]:
        return self.row() | {"candidates": [candidate._asdict() for candidate in self.candidates]}


COLUMNS = tuple(field.name for field in fields(Finding) if field.name != "candidates")


def judge(
    photos: Sequence[Photo],
    catalogue: Catalogue,
    *,
    candidates: int = 1,
    extra_evidence: np.ndarray | None = None,
) -> list[Finding]:
    """A finding for each photo, which does not depend on the others.

    `extra_evidence`, (photos, cameras) log-probabilities, moves `closest` and never a verdict.
    """
    scorers = Scorer.for_each([Fingerprint.of(p) for p in photos if p.code], catalogue)
    findings = []
    for number, photo in enumerate(photos):
        if photo.code is None:
            findings.append(Finding(photo.path, photo.sha256, photo.failure, reason=photo.reason))
        else:
            extra = 0 if extra_evidence is None else extra_evidence[number]
            findings.append(_find(photo, next(scorers), extra, candidates))
    return findings


def _find(photo: Photo, scorer: Scorer, extra: np.ndarray | float, candidates: int) -> Finding:
    catalogue, ruling = scorer.catalogue, rule_on(scorer)
    ranked: list[Candidate] = []
    disagreement = ""
    if catalogue.trace_model and photo.traces is not None:
        (traces,) = catalogue.trace_model.log_probabilities(photo.traces[None])
        evidence = traces + scorer.camera_evidence() + extra
        if ruling.entry:
            evidence += ruling.entry.leads
        if ruling.camera:
            evidence[catalogue.cameras.index(ruling.camera)] = np.inf
            disagreement = _disagreement(photo, ruling, traces, catalogue)
        for place in np.argsort(-evidence, kind="stable")[:candidates]:
            score, turn = scorer.best_against(catalogue.cameras[place])
            ranked.append(
                Candidate(catalogue.cameras[place], round(score * abs(score), 1), 90 * turn)
            )
    closest, pce, rotation = ranked[0] if ranked else ("", None, None)
    return Finding(
        photo.path,
        photo.sha256,
        ruling.verdict,
        camera=ruling.camera,
        closest=closest,
        pce=pce,
        rotation=rotation,
        group=ruling.entry.group if ruling.entry else "",
        reason=ruling.reason,
        support=ruling.support,
        disagreement=disagreement,
        width=photo.width,
        height=photo.height,
        candidates=tuple(ranked),
    )


def _disagreement(photo: Photo, ruling: Ruling, traces: np.ndarray, catalogue: Catalogue) -> str:
    """Where the evidence that never makes a match points elsewhere."""
    notes = []
    models = catalogue.exif_models[ruling.camera]
    if photo.exif_model and models and photo.exif_model not in models:
        notes.append(
            f"EXIF names {photo.exif_model}, the references {' and '.join(sorted(models))}"
        )
    if traces.max() - traces[catalogue.cameras.index(ruling.camera)] > CLEAR_DISAGREEMENT:
        notes.append(f"processing traces resemble {catalogue.cameras[traces.argmax()]}")
    return "; ".join(notes)
