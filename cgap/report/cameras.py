"""What a case found for each camera, known or not."""

from typing import Any

import numpy as np

from cgap.matching.decision import Reason
from cgap.report import histogram
from cgap.report.columns import Columns
from cgap.report.wording import SCALE
from cgap.verdicts.gallery import Gallery

MEASURED = ("no_match", "inconclusive", "match")
GRADES = ("carried over and not graded", *SCALE)


def camera_findings(columns: Columns, gallery: Gallery) -> list[dict[str, Any]]:
    """Most matches first."""
    findings = [_finding(name, columns, gallery) for name in gallery.searched]
    return sorted(findings, key=lambda finding: -finding["files"] - finding["copies"])


def group_sizes(columns: Columns, gallery: Gallery) -> list[dict[str, Any]]:
    """Largest first. A disputed reference does not give its camera's name to a group."""
    sizes = columns.group.counts()
    groups = {
        entry.group: {
            "name": entry.group,
            "cameras": entry.fingerprint.cameras,
            "disputed": () if entry.fingerprint.cameras else entry.claimants,
            "size": sizes[entry.group],
        }
        for entry in gallery.entries
        if sizes[entry.group]
    }
    return [groups[name] for name in sorted(groups, key=lambda name: -sizes[name])]


def score_bars(columns: Columns, among: np.ndarray | bool = True) -> list[histogram.Bar]:
    scored = among & columns.is_scored
    return histogram.histogram(
        {verdict: columns.pce[scored & columns.verdict.equal(verdict)] for verdict in MEASURED}
    )


def unrelated_scores(columns: Columns, among: np.ndarray | bool = True) -> dict[str, float] | None:
    scores = columns.pce[among & columns.is_scored & columns.verdict.equal("no_match")]
    if not len(scores):
        return None
    return {"photos": len(scores), "median": np.median(scores), "highest": scores.max()}


def _finding(name: str, columns: Columns, gallery: Gallery) -> dict[str, Any]:
    matched = columns.camera.equal(name)
    closest = columns.closest.equal(name) & ~columns.code.equal(Reason.DISPUTED_REFERENCE)
    scored = matched & columns.is_scored
    pce = columns.pce[scored]
    times = pce / columns.threshold[scored]
    # A match that an earlier version made has no threshold.
    steps = np.where(np.isnan(times), 0, 1 + np.digitize(times, list(SCALE.values())[1:]))
    counts = np.bincount(steps, minlength=len(GRADES)).tolist()
    members = [
        member
        for entry in gallery.entries
        if name in entry.fingerprint.cameras
        for member in entry.fingerprint.counted
    ]
    return {
        "name": name,
        "files": len(pce),
        "pictures": len(np.unique(columns.picture[scored])),
        "partial": int((matched & columns.code.equal(Reason.PARTIAL_MATCH)).sum()),
        "copies": int((matched & columns.is_copy).sum()),
        "strengths": [pair for pair in zip(GRADES, counts, strict=True) if pair[1]][::-1],
        "range": (pce.min(), pce.max()) if len(pce) else None,
        "inconclusive": int((closest & columns.verdict.equal("inconclusive")).sum()),
        "unrelated": unrelated_scores(columns, closest),
        "references": sum(bool(member.camera) for member in members),
        "added": sum(not member.camera for member in members),
        "bars": score_bars(columns, closest),
    }
