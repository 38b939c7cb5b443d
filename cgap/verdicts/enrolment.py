"""From references and grouped photos to a catalogue."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from cgap.defaults import FALSE_MATCH_RATE
from cgap.grouping.audit import enrol_cameras, without_disputed
from cgap.grouping.echoes import own_echo_share
from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.lens_settings import find_families, with_family_names
from cgap.grouping.linking import MOST_GROUPS, MOST_UNLINKED, Linker
from cgap.grouping.thresholds import Thresholds
from cgap.residuals.photo import Photo
from cgap.verdicts.catalogue import Catalogue, Entry, Reference
from cgap.verdicts.leads import sensitivity
from cgap.verdicts.scoring import Scorer
from cgap.verdicts.trace_model import TraceModel

BATCH = 256

Known = Sequence[tuple[str, Photo]]


def case_thresholds(
    photos: int, cameras: int, false_match_rate: float = FALSE_MATCH_RATE
) -> Thresholds:
    return Thresholds.for_case(
        photos,
        cameras,
        partners=MOST_UNLINKED + MOST_GROUPS,
        false_match_rate=false_match_rate,
    )


def group_photos(photos: Iterable[Photo], linker: Linker) -> None:
    """Stream photos through a linker."""
    singles = (Fingerprint.of(photo) for photo in photos if photo.code)
    while batch := list(islice(singles, BATCH)):
        linker.add(batch)
    linker.link_faint()


def start_linker(known: Known, thresholds: Thresholds) -> Linker:
    """A linker in which the references have met each other, but nothing else."""
    linker = Linker(thresholds.link)
    linker.add([Fingerprint.of(photo, camera) for camera, photo in known if photo.code])
    return linker


def build_catalogue(linker: Linker, known: Known, thresholds: Thresholds) -> Catalogue:
    """Name the groups of a linker that has seen the references and the pool."""
    linker.link_references(thresholds.false_match_rate / 2)
    confirmed = {
        (member.camera, member.path)
        for held in linker.fingerprints
        for member in held.references
        if member.resized or sum(other.camera == member.camera for other in held.counted) > 1
    }
    enrol_cameras(linker)
    references = _audit_results(known, linker.fingerprints, confirmed)
    groups = [held for held in linker.fingerprints if held.references or held.size > 1]
    families = find_families(groups, linker.threshold)
    # Each fingerprint, and what stands for its sensor if that has no name.
    sensors = {
        without_disputed(with_family_names(group, families[group])): next(iter(families[group]))
        for group in groups
    }
    fingerprints = sorted(
        sensors, key=lambda f: (not f.cameras, f.cameras, -f.size, min(m.path for m in f.members))
    )
    cameras = tuple(sorted({m.camera for f in fingerprints for m in f.references}))
    entries = []
    numbers: dict[object, int] = {}
    for fingerprint in fingerprints:
        # Resized references and other lens settings are entries of their own, in the same group.
        number = numbers.setdefault(fingerprint.cameras or sensors[fingerprint], len(numbers) + 1)
        facts = sensitivity(fingerprint), own_echo_share(fingerprint)
        entries.append(Entry(f"g{number}", fingerprint, *facts, np.zeros(len(cameras), np.float32)))
        fingerprint.knowing_signs(fingerprint.signs).release()
    if not cameras:
        return Catalogue(cameras, entries, references, thresholds, None)
    catalogue = Catalogue(cameras, entries, references, thresholds, _fit_traces(cameras, entries))
    return replace(catalogue, entries=[_with_leads(entry, catalogue) for entry in entries])


def _audit_results(
    known: Known, fingerprints: Sequence[Fingerprint], confirmed: set[tuple[str, str]]
) -> list[Reference]:
    members = {(m.camera, m.path): m for held in fingerprints for m in held.references}
    results = []
    for camera, photo in known:
        member = members.get((camera, photo.path))
        if member is None:
            status, reason = "unusable", photo.reason
        elif member.disputed:
            status, reason = "disputed", f"it disagrees with other references of {camera}"
        elif not member.counted:
            status, reason = "repeat", "it repeats the picture of another reference"
        elif (camera, photo.path) in confirmed:
            status, reason = "confirmed", ""
        else:
            status, reason = "unconfirmed", "no other reference confirms or contradicts it"
        facts = photo.exif_model, photo.width, photo.height
        results.append(Reference(camera, photo.path, photo.sha256, status, reason, *facts))
    return results


def _traces(fingerprint: Fingerprint) -> np.ndarray:
    return np.stack([member.traces for member in fingerprint.members])


def _fit_traces(cameras: Sequence[str], entries: Sequence[Entry]) -> TraceModel:
    labelled = [
        np.concatenate(
            [_traces(entry.fingerprint) for entry in entries if camera in entry.claimants]
        )
        for camera in cameras
    ]
    unknown = [_traces(entry.fingerprint) for entry in entries if not entry.claimants]
    return TraceModel.fit(labelled, unknown[:128])


def _with_leads(entry: Entry, catalogue: Catalogue) -> Entry:
    """An unknown group's photos have one answer, and together they say more than each alone."""
    if entry.claimants or catalogue.trace_model is None:
        return entry
    group = entry.fingerprint
    noise = Scorer.for_group(group, catalogue).camera_evidence()
    group.release()
    traces = catalogue.trace_model.log_probabilities(_traces(group)).mean(axis=0)
    return replace(entry, leads=(traces + noise).astype(np.float32))
