"""Measure the reference photos. Each is hashed in every run, and decoded only in the first."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from posixpath import dirname

import numpy as np

from cgap.residuals.photo import Photo
from cgap.residuals.residual import Residual
from cgap.verdicts.enrolment import Known
from cgap_jobs.case.derived import read_derived, residual_name, write_derived
from cgap_jobs.case.folder import Case
from cgap_jobs.case.references import REFERENCES, keep_reference, read_reference
from cgap_jobs.execution.runner import Runner
from cgap_jobs.execution.visibility import check_case, check_nodes, check_unopened
from cgap_jobs.storage import FileInfo
from cgap_jobs.triaging.earlier import Earlier
from cgap_jobs.triaging.extraction import batch_size, in_batches
from cgap_jobs.triaging.known import Labelled
from cgap_jobs.triaging.pool import Unfinished, load_file, measure_loaded

FACTS = ("width", "height", "failure", "reason", "exif_model", "note")


def measure_references(
    case: Case, references: Sequence[Labelled], runner: Runner, advance: Callable[[int], None]
) -> Known:
    known: list[tuple[str, Photo]] = []
    files = [file for _, file in references]
    check_nodes(case, files, runner)
    batches = in_batches(references, batch_size(len(references), runner))
    for batch in runner.map(partial(_measure_batch, case), batches):
        known += batch
        advance(len(batch))
    check_unopened([f for f, (_, p) in zip(files, known, strict=True) if not p.sha256], runner)
    return known


def with_kept_references(case: Case, listed: Known, earlier: Earlier, runner: Runner) -> Known:
    """Add the earlier references that are out of reach, from the case's copies.

    One that was moved, or taken out of a folder that still holds others, is meant to be gone.
    """
    opened = [(camera, photo) for camera, photo in listed if photo.sha256]
    hashes = {photo.sha256 for _, photo in opened}
    folders = {(camera, dirname(photo.path)) for camera, photo in opened}
    unopened = {photo.path for _, photo in listed if not photo.sha256}
    kept = [
        (camera, path, sha256)
        for camera, path, sha256 in earlier.references
        if sha256 not in hashes and (path in unopened or (camera, dirname(path)) not in folders)
    ]
    known = {(camera, photo.path): photo for camera, photo in listed}
    photos = runner.map(partial(_measure_copy, case), [sha256 for *_, sha256 in kept])
    for (camera, path, _), photo in zip(kept, photos if kept else (), strict=True):
        known[camera, path] = replace(photo, path=path)
    return [(camera, known[camera, path]) for camera, path in sorted(known)]


def _measure_copy(case: Case, sha256: str) -> Photo:
    size = len(read_reference(case, sha256))
    return _measure(case, FileInfo(case.path(f"{REFERENCES}/{sha256}"), size, ""))


def _measure_batch(case: Case, references: Sequence[Labelled]) -> Known:
    check_case(case)
    return [(camera, _measure(case, file)) for camera, file in references]


def _measure(case: Case, file: FileInfo) -> Photo:
    loaded = load_file(file)
    if isinstance(loaded, Photo):
        return loaded
    sha256 = hashlib.sha256(loaded).hexdigest()
    name = residual_name(sha256)
    if stored := read_derived(case, name):
        photo = _unpack(stored, file.path, sha256)
    else:
        photo = measure_loaded(file.path, loaded, reference=True)
    if photo.residual:
        keep_reference(case, sha256, loaded)
    if not (stored or isinstance(photo, Unfinished)):
        write_derived(case, name, _pack(photo))
    return photo


def _pack(photo: Photo) -> bytes:
    facts = {name: getattr(photo, name) for name in FACTS}
    traces = None if photo.traces is None else photo.traces.tolist()
    return (
        json.dumps([facts, traces]).encode()
        + b"\n"
        + (photo.residual.to_bytes() if photo.residual else b"")
    )


def _unpack(data: bytes, path: str, sha256: str) -> Photo:
    line, _, residual = data.partition(b"\n")
    facts, traces = json.loads(line)
    if residual:
        facts |= {"residual": Residual.from_bytes(residual), "traces": np.array(traces, np.float16)}
    return Photo(path, sha256, **facts)
