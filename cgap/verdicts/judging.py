"""From measured photos to their findings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cgap.index.edits import Search
from cgap.matching.decision import Decision, Reason
from cgap.matching.transform import Transform, swapped
from cgap.residuals.photo import Photo
from cgap.residuals.residual import Residual
from cgap.verdicts.examination import Examination
from cgap.verdicts.findings import Candidate, Finding
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.rulings import Ruling, Signal
from cgap.verdicts.wording import explain

# The traces disagree with a match when they favour another camera by this log-probability.
CLEAR_DISAGREEMENT = 5.0
EVERYWHERE = Search()


def judge(
    photos: Sequence[Photo],
    gallery: Gallery,
    *,
    candidates: int = 1,
    extra_evidence: np.ndarray | None = None,
    search: Search = EVERYWHERE,
) -> list[Finding]:
    """A finding for each photo, which does not depend on the others.

    `extra_evidence`, (photos, cameras) log-probabilities, moves `closest` and never a verdict.
    """
    examinations = Examination.of_each([p for p in photos if p.residual], gallery, search)
    findings = []
    for number, photo in enumerate(photos):
        if photo.residual:
            extra = 0 if extra_evidence is None else extra_evidence[number]
            found = finding_of(next(examinations), extra, candidates)
        else:
            why = {"reason": photo.reason, "reason_code": photo.failure}
            found = Finding(photo.path, photo.sha256, photo.failure, **why)  # type: ignore[arg-type]
        findings.append(replace(found, reason="; ".join(filter(None, (found.reason, photo.note)))))
    return findings


def finding_of(examination: Examination, extra: np.ndarray | float, candidates: int) -> Finding:
    photo, ruling = examination.photo, _explained(examination)
    assert photo.residual
    signal, turn = ruling.signal, photo.residual.turn
    found = signal.support() if signal else None
    support = found.parts(turn) if found else ""
    finding = Finding(
        photo.path,
        photo.sha256,
        ruling.decision.verdict,
        camera=ruling.camera,
        group=ruling.home.group if ruling.home else "",
        reason=explain(ruling, support),
        reason_code=ruling.decision.reason.value,
        support_map=found.map(turn) if found else "",
        not_searched="" if ruling.camera else ", ".join(examination.not_searched),
        same_picture_as=_same_picture(photo, ruling),
        exif_model=photo.exif_model,
        exif_time=photo.exif_time,
        width=photo.width,
        height=photo.height,
    )
    if not (ranking := examination.ranking(extra)[:candidates]):
        return finding
    signals = [examination.against(camera) for camera in ranking]
    ranked = tuple(_candidate(photo, *pair) for pair in zip(ranking, signals, strict=True))
    alone = round(examination.against_references(signals[0]), 1) if signals[0] else 0.0
    closest, pce, rotation = ranked[0]
    tries = signals[0].evidence.tries if signals[0] else 1
    finding = replace(
        finding,
        closest=closest,
        pce=pce,
        rotation=rotation,
        pce_references=alone,
        threshold=round(examination.gallery.thresholds.for_best_of(tries) ** 2, 1),
        candidates=ranked,
    )
    if not (ruling.camera and signal):
        return finding
    lying = _from_anchor(photo, signal)
    scale, left, top = _placement(photo, lying, signal.entry.anchor.residual)
    return replace(
        finding,
        look="frame",
        scale=scale,
        offset_x=left,
        offset_y=top,
        mirrored=lying.mirrored,
        angle=round(lying.angle, 2) + 0.0,
        support=support,
        disagreement=_disagreement(examination, ruling.camera),
    )


def _same_picture(photo: Photo, ruling: Ruling) -> str:
    pairs = ruling.signal.evidence.near_duplicates if ruling.signal else ()
    return next((pair.second.path for pair in pairs if pair.second.path != photo.path), "")


def _explained(examination: Examination) -> Ruling:
    """A plain negative says whether the likeliest camera would have been found."""
    ruling = examination.ruling
    if ruling.decision.reason != Reason.NO_CAMERA or not examination.gallery.searched:
        return ruling
    searched = (name for name in examination.ranking() if name in examination.gallery.searched)
    signal = next(filter(None, map(examination.against, searched)), None)
    if signal is None:
        return ruling._replace(decision=Decision("no_match", Reason.NOT_COMPARABLE))
    reason = Reason.ABSENT if signal.decision.reason == Reason.ABSENT else Reason.LOW_POWER
    return ruling._replace(decision=Decision("no_match", reason), signal=signal)


def _from_anchor(photo: Photo, signal: Signal) -> Transform:
    """How the photo lies in its camera's first reference, both as they are stored."""
    assert photo.residual
    anchor = signal.entry.anchor
    lying = Transform(photo.residual.turn).then(signal.evidence.transform)
    return lying.then(Transform(anchor.residual.turn).then(anchor.transform).inverse())


def _candidate(photo: Photo, camera: str, signal: Signal | None) -> Candidate:
    if signal is None:
        return Candidate(camera, 0.0, 0)
    pce = round(signal.evidence.pce, 1) + 0.0
    return Candidate(camera, pce, 90 * _from_anchor(photo, signal).rotation)


def _placement(photo: Photo, transform: Transform, anchor: Residual) -> tuple[float, int, int]:
    """Its scale, and its top left corner in that reference."""
    size = np.divide(swapped((photo.width, photo.height), transform.rotation), transform.scale)
    corner = (swapped(anchor.frame, anchor.turn) - size) / 2 + transform.shift
    left, top = np.floor(corner + 0.01).astype(int).tolist()
    return round(transform.scale[anchor.turn % 2], 4), left, top


def _disagreement(examination: Examination, camera: str) -> str:
    """Where the evidence that never makes a match points elsewhere."""
    gallery, model, traces = examination.gallery, examination.photo.exif_model, examination.traces
    notes = []
    if model and (models := gallery.exif_models[camera]) and model not in models:
        notes.append(f"EXIF names {model}, the references {' and '.join(sorted(models))}")
    if traces.max() - traces[gallery.cameras.index(camera)] > CLEAR_DISAGREEMENT:
        notes.append(f"processing traces resemble {gallery.cameras[traces.argmax()]}")
    return "; ".join(notes)
