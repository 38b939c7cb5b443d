"""Measure the reference photos. Each is hashed in every run, and decoded only in the first."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from posixpath import dirname
from typing import Any

from cgap.residuals.photo import Photo
from cgap.verdicts.enrolment import Known
from cgap_jobs.case.derived import read_derived, residual_name, write_derived
from cgap_jobs.case.folder import Case
from cgap_jobs.case.measured import pack_photo, unpack_photo
from cgap_jobs.case.references import REFERENCES, keep_reference, read_reference
from cgap_jobs.case.roots import Roots
from cgap_jobs.execution.runner import Runner
from cgap_jobs.storage import FileInfo
from cgap_jobs.triaging.earlier import Earlier
from cgap_jobs.triaging.extraction import batch_size, in_batches
from cgap_jobs.triaging.known import Labelled
from cgap_jobs.triaging.pool import Unfinished, load_file, measure_loaded
from cgap_jobs.triaging.visibility import check_case, check_nodes, check_unopened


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

    def is_out_of_reach(camera: str, path: str, sha256: str) -> bool:
        return sha256 not in hashes and (path in unopened or (camera, dirname(path)) not in folders)

    wanted = [
        one
        for one in earlier.facts.get("references", ())
        if one["status"] != "unusable"
        and is_out_of_reach(one["camera"], earlier.roots(one["path"]), one["sha256"])
    ]
    kept = kept_references(wanted, earlier.roots, partial(measure_copy, case), runner)
    known = {(camera, photo.path): photo for camera, photo in (*listed, *kept)}
    return [(camera, known[camera, path]) for camera, path in sorted(known)]


def kept_references(
    recorded: Sequence[dict[str, Any]],
    roots: Roots,
    measure: Callable[[str], Photo],
    runner: Runner,
) -> Known:
    """References of a manifest, from the case's copies, which `measure` finds by their hash."""
    hashes = [one["sha256"] for one in recorded if one["status"] != "unusable"]
    photos = dict(zip(hashes, runner.map(measure, hashes) if hashes else (), strict=True))
    known = []
    for one in recorded:
        unusable = Photo("", one["sha256"], failure="unreadable", reason=one["reason"])
        photo = photos.get(one["sha256"], unusable)
        known.append((one["camera"], replace(photo, path=roots(one["path"]))))
    return known


def measure_copy(case: Case, sha256: str) -> Photo:
    size = len(read_reference(case, sha256))
    return _measure(case, FileInfo(case.path(f"{REFERENCES}/{sha256}"), size, ""))


def _measure_batch(case: Case, references: Sequence[Labelled]) -> Known:
    check_case(case)
    return [(camera, _measure(case, file)) for camera, file in references]


def _measure(case: Case, file: FileInfo) -> Photo:
    loaded = load_file(file, reference=True)
    if isinstance(loaded, Photo):
        return loaded
    sha256 = hashlib.sha256(loaded).hexdigest()
    name = residual_name(sha256)
    if stored := read_derived(case, name):
        photo = unpack_photo(stored, file.path, sha256)
    else:
        photo = measure_loaded(file.path, loaded, reference=True)
    if photo.residual:
        keep_reference(case, sha256, loaded)
    if not (stored or isinstance(photo, Unfinished)):
        write_derived(case, name, pack_photo(photo))
    return photo
