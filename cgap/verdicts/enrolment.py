"""From references and clustered photos to a gallery."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cgap.clustering.audit import confirmed_references, enrol_cameras, without_disputed
from cgap.clustering.clusters import Clustering
from cgap.clustering.edited_groups import link_edited_groups
from cgap.index.edits import Effort
from cgap.index.proposals import same_grid, screen
from cgap.matching.comparison import compare
from cgap.matching.decision import ARTEFACTS, Reason, decide
from cgap.matching.echoes import presumed_echoes
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.self_agreement import halves
from cgap.matching.thresholds import Thresholds
from cgap.residuals.photo import Photo
from cgap.verdicts.closest import noise_evidence, sensitivity
from cgap.verdicts.gallery import Entry, Gallery, Reference
from cgap.verdicts.trace_model import TraceModel

Known = Sequence[tuple[str, Photo]]


def build_gallery(
    clustering: Clustering, known: Known, thresholds: Thresholds, effort: Effort
) -> Gallery:
    """Name the groups of a clustering that has seen the references and the pool."""
    clustering.link_lens_settings()
    clustering.part_provisional_pairs(named_only=True)
    clustering.link_references()
    # The others stay pairs, so that neither photo can vouch for the other in a camera's group.
    clustering.part_provisional_pairs(named_only=True)
    enrol_cameras(clustering)
    clustering.link_faint()
    clustering.part_provisional_pairs()
    sought = link_edited_groups(clustering, effort)
    clustering.part_provisional_pairs()
    groups = [held for held in clustering.fingerprints if held.references or len(held.counted) > 1]
    confirmed = {member for group in groups for member in confirmed_references(group)}
    references = _audit_results(known, groups, confirmed)
    fingerprints = sorted((_settled(group, confirmed) for group in groups), key=_order)
    cameras = tuple(sorted({m.camera for f in fingerprints for m in f.references}))
    entries = []
    numbers: dict[object, int] = {}
    for fingerprint in fingerprints:
        # References of sizes that cannot be laid on each other are entries of one group.
        number = numbers.setdefault(fingerprint.cameras or fingerprint, len(numbers) + 1)
        facts = sensitivity(fingerprint), _caution(fingerprint, thresholds.match)
        leads, edits = np.zeros(len(cameras), np.float32), tuple(sought.get(fingerprint, ()))
        entries.append(Entry(f"g{number}", fingerprint, *facts, leads, edits))
    if not cameras:
        return Gallery(cameras, entries, references, thresholds, None)
    gallery = Gallery(cameras, entries, references, thresholds, _fit_traces(cameras, entries))
    return replace(gallery, entries=[_with_leads(entry, gallery) for entry in entries])


def _order(fingerprint: Fingerprint) -> tuple[object, ...]:
    first = min(member.path for member in fingerprint.members)
    named = not fingerprint.references, not fingerprint.cameras, fingerprint.cameras
    return *named, -fingerprint.size, first


def _settled(group: Fingerprint, confirmed: set[Member]) -> Fingerprint:
    """References that confirm each other no longer rest on their label."""
    if group.pooled and all(m in confirmed for m in group.references if m.counted):
        group = replace(group, pooled=False)
    return without_disputed(group)


def _caution(fingerprint: Fingerprint, threshold: float) -> str:
    """What one half of a known camera's photos shares with the other, if not clear sensor noise."""
    if not fingerprint.cameras:
        return ""
    own, frames = halves(fingerprint), [member.residual.frame for member in fingerprint.counted]
    if own.echoes or presumed_echoes(fingerprint.frame, frames):
        return Reason.ECHOES.value
    if not own.halves:
        return ""
    verdict, reason = decide(compare(own.halves[0], own.halves[1]), threshold)
    if reason in ARTEFACTS:
        return reason.value
    return Reason.LOW_POWER.value if verdict == "no_match" else ""


def _audit_results(
    known: Known, fingerprints: Sequence[Fingerprint], confirmed: set[Member]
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
        elif member in confirmed:
            status, reason = "confirmed", ""
        else:
            status, reason = "unconfirmed", "no other reference confirms or contradicts it"
        reason = "; ".join(filter(None, (reason, photo.note)))
        facts = photo.exif_model, photo.width, photo.height
        results.append(Reference(camera, photo.path, photo.sha256, status, reason, *facts))
    return results


def _traces(fingerprint: Fingerprint) -> list[np.ndarray]:
    return [member.traces for member in fingerprint.members if member.traces is not None]


def _fit_traces(cameras: Sequence[str], entries: Sequence[Entry]) -> TraceModel:
    labelled = [
        np.array([t for e in entries if camera in e.claimants for t in _traces(e.fingerprint)])
        for camera in cameras
    ]
    unknown = (_traces(entry.fingerprint) for entry in entries if not entry.claimants)
    return TraceModel.fit(labelled, [np.array(traces) for traces in unknown if traces][:128])


def _with_leads(entry: Entry, gallery: Gallery) -> Entry:
    """An unknown group's photos have one answer, and together they say more than each alone."""
    traces = _traces(entry.fingerprint)
    if entry.claimants or gallery.trace_model is None or not traces:
        return entry
    leads = gallery.trace_model.log_probabilities(np.array(traces)).mean(axis=0)
    known = [other.fingerprint for other in gallery.known]
    (found,) = screen([entry.fingerprint], known, same_grid, most=4)
    return replace(entry, leads=(leads + noise_evidence(found, gallery, leads)).astype(np.float32))
