"""The answer for each photo."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from cgap.frames.placement import Placement, upright
from cgap.index.rescoring import Codes
from cgap.residuals.photo import Photo
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.rules import Ruling, rule_on
from cgap.verdicts.scoring import Scorer
from cgap.verdicts.second_look import Placed, SecondLook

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
    look: str = ""  # what a match rests on: the stored "window", or the whole "frame"
    scale: float | None = None
    offset_x: int | None = None
    offset_y: int | None = None
    support: str = ""
    disagreement: str = ""
    width: int | None = None
    height: int | None = None
    md5: str = ""
    sha1: str = ""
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
    second_look: SecondLook | None = None,
    codes: Codes | None = None,
) -> list[Finding]:
    """A finding for each photo, which does not depend on the others.

    `extra_evidence`, (photos, cameras) log-probabilities, moves `closest` and never a verdict.
    `codes` are the photos' own, where they are at hand as stored.
    """
    codes = codes or Codes.of([photo.code for photo in photos if photo.code])
    scorers = Scorer.for_each([photo for photo in photos if photo.code], codes, catalogue)
    findings = []
    for number, photo in enumerate(photos):
        if photo.code is None:
            findings.append(Finding(photo.path, photo.sha256, photo.failure, reason=photo.reason))
        else:
            extra = 0 if extra_evidence is None else extra_evidence[number]
            findings.append(_find(photo, next(scorers), extra, candidates, second_look))
        if photo.note:
            reason = "; ".join(filter(None, (findings[-1].reason, photo.note)))
            findings[-1] = replace(findings[-1], reason=reason)
    return findings


def _find(
    photo: Photo,
    scorer: Scorer,
    extra: np.ndarray | float,
    candidates: int,
    second_look: SecondLook | None,
) -> Finding:
    catalogue, ruling = scorer.catalogue, rule_on(scorer)
    if catalogue.trace_model is None or photo.traces is None:
        return _finding(photo, ruling)
    (traces,) = catalogue.trace_model.log_probabilities(photo.traces[None])
    evidence = traces + scorer.camera_evidence() + (ruling.entry.leads if ruling.entry else 0)
    placed = None
    if second_look and ruling.is_open:
        outcome = second_look.examine(photo, scorer, _ranked(catalogue, evidence), ruling)
        if isinstance(outcome, Placed):
            placed, ruling = outcome, outcome.ruling
        else:
            ruling = replace(ruling, reason="; ".join(filter(None, (ruling.reason, outcome))))
    first = placed.camera if placed else ruling.camera
    ranking = sorted(_ranked(catalogue, evidence + extra), key=lambda name: name != first)
    scores = [(camera, *scorer.best_against(camera)) for camera in ranking[:candidates]]
    if placed:
        scores[0] = placed.camera, placed.score, placed.placement.turn
    ranked = tuple(Candidate(name, round(z * abs(z), 1), 90 * turn) for name, z, turn in scores)
    closest, pce, rotation = ranked[0]
    finding = replace(
        _finding(photo, ruling), closest=closest, pce=pce, rotation=rotation, candidates=ranked
    )
    if not ruling.camera:
        return finding
    placement = placed.placement if placed else _centred(photo, ruling, catalogue, rotation // 90)
    return replace(
        finding,
        look="frame" if placed else "window",
        scale=round(placement.scale[0], 4),
        offset_x=placement.left,
        offset_y=placement.top,
        disagreement=_disagreement(photo, ruling, traces, catalogue),
    )


def _finding(photo: Photo, ruling: Ruling) -> Finding:
    return Finding(
        photo.path,
        photo.sha256,
        ruling.verdict,
        camera=ruling.camera,
        group=ruling.entry.group if ruling.entry else "",
        reason=ruling.reason,
        support=ruling.support,
        width=photo.width,
        height=photo.height,
    )


def _ranked(catalogue: Catalogue, evidence: np.ndarray) -> list[str]:
    return [catalogue.cameras[place] for place in np.argsort(-evidence, kind="stable")]


def _centred(photo: Photo, ruling: Ruling, catalogue: Catalogue, turn: int) -> Placement:
    """Where a photo whose centre matches lies in its camera's frame."""
    assert ruling.entry is not None
    frame = catalogue.frame_size(ruling.entry.fingerprint.references)
    left, top = np.subtract(frame, upright((photo.width, photo.height), turn)) // 2
    scale = 1.0
    if all(member.resized for member in ruling.entry.fingerprint.references):
        own = [r for r in catalogue.references if r.camera == ruling.camera]
        scale = max(frame) / max(max(r.width, r.height) for r in own)
    return Placement(turn, (scale, scale), int(left), int(top))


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
