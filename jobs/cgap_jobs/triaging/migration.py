"""The gallery of a case that an earlier filter measured, for commands that change no case."""

from functools import partial
from typing import Any

from cgap.pipeline import case_thresholds, enrol
from cgap.residuals.photo import Photo
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.packing import stored_facts
from cgap_jobs.case.folder import GALLERY, Case
from cgap_jobs.case.references import read_reference
from cgap_jobs.case.roots import Roots, find_roots
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.triaging.evidence import ChangedEvidence, read_evidence
from cgap_jobs.triaging.group_names import with_earlier_names
from cgap_jobs.triaging.pool import measure_loaded
from cgap_jobs.triaging.references import kept_references
from cgap_jobs.triaging.settings import Settings


def current_gallery(case: Case) -> Gallery:
    """The stored one, or one from the kept references and the members that can still be read."""
    if case.is_current:
        return case.gallery()
    facts, runner = case.manifest(), InProcess()
    _, layout, header = stored_facts(case.read(GALLERY))
    grouped: list[tuple[dict[str, Any], str]] = [
        (member, entry[0])
        for fingerprint, entry in zip(layout, header["entries"], strict=True)
        for member in fingerprint["members"]
    ]
    hashes = {member["path"]: member["sha256"] for member, _ in grouped if not member["camera"]}
    roots = find_roots(case, facts, hashes.items())
    known = kept_references(facts["references"], roots, partial(_measure_reference, case), runner)
    members = runner.map(partial(_measure_member, roots), sorted(hashes.items()))
    cameras, settings = len({camera for camera, _ in known}), Settings.of(facts)
    thresholds = case_thresholds(facts["inputs"]["files"], cameras, settings.false_match_rate)
    gallery = enrol(known, filter(None, members), thresholds, effort=settings.effort)
    groups = {member["sha256"]: group for member, group in grouped}
    return with_earlier_names(gallery, groups, facts.get("groups_named", 0))[0]


def _measure_reference(case: Case, sha256: str) -> Photo:
    return measure_loaded("", read_reference(case, sha256), reference=True)


def _measure_member(roots: Roots, member: tuple[str, str]) -> Photo | None:
    path = roots(member[0])
    try:
        return measure_loaded(path, read_evidence(path, member[1]))
    except ChangedEvidence:
        return None
