"""Finish a case: the report and the manifest, from its results."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from cgap.report.page import render_report
from cgap.verdicts.catalogue import Catalogue, Reference
from cgap.verdicts.findings import VERDICTS
from cgap_jobs.case.folder import CATALOGUE, Case
from cgap_jobs.case.manifest import library_versions, utc_now, write_manifest
from cgap_jobs.case.tables import (
    MEMBERS_CSV,
    RESULTS_CSV,
    RESULTS_PARQUET,
    read_results,
    write_members,
)
from cgap_jobs.triaging.extraction import REFERENCES

REPORT = "report.html"


@dataclass(frozen=True)
class Summary:
    """What a run found. `results` has the rows of `results.csv`."""

    case: str
    results: pa.Table
    verdicts: dict[str, int]
    matches: dict[str, int]  # for each camera that was searched
    groups: int
    references: list[Reference]
    not_searched: list[str]
    aliases: list[tuple[str, ...]]


def finish_case(case: Case, catalogue: Catalogue, facts: dict[str, Any]) -> Summary:
    """`facts` are the run's own entries in the manifest."""
    results = read_results(case)
    verdicts, cameras, groups = (_counts(results[name]) for name in ("verdict", "camera", "group"))
    summary = Summary(
        case.location,
        results,
        {verdict: verdicts[verdict] for verdict in VERDICTS},
        {camera: cameras[camera] for camera in catalogue.searched},
        len(groups.keys() - {""}),
        list(catalogue.references),
        list(catalogue.not_searched),
        catalogue.aliases,
    )
    facts = facts | {
        "finished": utc_now(),
        "libraries": library_versions(),
        "thresholds": asdict(catalogue.thresholds),
        "references": [asdict(reference) for reference in catalogue.references],
        "verdicts": summary.verdicts,
    }
    write_members(case, catalogue)
    case.write(REPORT, render_report(results, catalogue, facts).encode())
    kept = {f"{REFERENCES}/{r.sha256}" for r in catalogue.references if r.status != "unusable"}
    write_manifest(
        case, facts, [RESULTS_CSV, RESULTS_PARQUET, MEMBERS_CSV, CATALOGUE, REPORT, *kept]
    )
    return summary


def _counts(column: pa.ChunkedArray) -> Counter[str]:
    return Counter({row["values"]: row["counts"] for row in column.value_counts().to_pylist()})
