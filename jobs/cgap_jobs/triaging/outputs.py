"""Finish a case: the report, the run's record and the manifest, from its results."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow as pa

from cgap import defaults
from cgap.hbsa.record import TrainingRecord
from cgap.matching.decision import Reason
from cgap.report.page import render_report
from cgap.verdicts.findings import VERDICTS
from cgap.verdicts.gallery import Gallery, Reference
from cgap_jobs.case.folder import FORMAT_VERSION, GALLERY, IMPORTS, RUNS, SHEETS, Case
from cgap_jobs.case.index import Record
from cgap_jobs.case.manifest import earlier_outputs, library_versions, utc_now, who, write_manifest
from cgap_jobs.case.model import StoredModel, by_shard
from cgap_jobs.case.references import REFERENCES
from cgap_jobs.case.roots import Moves, find_roots
from cgap_jobs.case.runs import TABLES, record_run, run_hashes
from cgap_jobs.case.tables import hashed_paths, read_results, write_members
from cgap_jobs.triaging.settings import Settings
from cgap_jobs.triaging.thumbnails import thumbnails_of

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
    over_budget: int  # photos that could be crops, but were not searched as such
    training: TrainingRecord | None = None  # of the network that takes part in `closest`
    model_notice: str = ""
    notices: tuple[str, ...] = ()  # of inputs that were damaged or out of reach
    # The reason code for each camera with an artefact, or with too little sensor noise.
    cautions: dict[str, str] = field(default_factory=dict)
    same_as_run: int | None = None  # whose results were kept, as nothing had changed


def finish_case(
    case: Case,
    gallery: Gallery,
    facts: dict[str, Any],
    records: Sequence[Record] = (),
    model: StoredModel | None = None,
    *,
    tables: Sequence[str] = (),
) -> Summary:
    """`facts` are the run's own entries in the manifest. A `model` needs the pool's `records`.

    The run's record keeps the results, and these further `tables`.
    """
    training = model.record if model and model.fits(gallery) else None
    notice = _model_notice(model, records, fits=bool(training)) if model else ""
    results = read_results(case)
    verdicts, cameras, groups = (_counts(results[name]) for name in ("verdict", "camera", "group"))
    summary = Summary(
        case.location,
        results,
        {verdict: verdicts[verdict] for verdict in VERDICTS},
        {camera: cameras[camera] for camera in gallery.searched},
        len(groups.keys() - {""}),
        list(gallery.references),
        list(gallery.not_searched),
        gallery.aliases,
        _counts(results["reason_code"])[Reason.NOT_SEARCHED],
        training,
        notice,
        tuple(_notices(facts["inputs"])),
        gallery.cautions,
        facts.get("same_as_run"),
    )
    facts = facts | {
        "format_version": FORMAT_VERSION,
        "filter_version": defaults.FILTER_VERSION,
        **who(),
        "finished": utc_now(),
        "libraries": library_versions(),
        "thresholds": asdict(gallery.thresholds),
        "references": [asdict(reference) for reference in gallery.references],
        "cautions": gallery.cautions,
        "verdicts": summary.verdicts,
    }
    if model:
        facts["model"] = {"version": model.files.version, "used": bool(training), "notice": notice}
        facts["seeds"] = facts["seeds"] | {"training": model.record.recipe.seed}
    write_members(case, gallery)
    write_report(case, results, gallery, facts, training)
    kept = {f"{REFERENCES}/{r.sha256}" for r in gallery.references if r.status != "unusable"}
    if model:
        model.files.delete_unused_scores(records)
        kept.update(model.files.names())
    facts["run"] = record_run(case, facts, tables).number
    imported = (
        source["sha256"] for source in facts["inputs"]["fingerprints"] if "sha256" in source
    )
    vouched = {f"{IMPORTS}/{sha256}": sha256 for sha256 in imported}
    vouched |= run_hashes(case) | earlier_outputs(case, RUNS, SHEETS)
    write_manifest(case, facts, [*TABLES, GALLERY, REPORT, *kept], vouched)
    if model:
        model.files.delete_older_models()
    return summary


def write_report(
    case: Case,
    results: pa.Table,
    gallery: Gallery,
    facts: dict[str, Any],
    training: TrainingRecord | None,
    *,
    sheets: Mapping[str, str] | None = None,
    roots: Moves | None = None,
) -> None:
    """`sheets` has the address of a sheet for some of the paths."""
    thumbnails = None
    if Settings.of(facts).thumbnails:
        files = hashed_paths(results.to_batches())
        thumbnails = thumbnails_of(results, find_roots(case, facts, files, roots))
    page = render_report(results, gallery, facts, training, sheets=sheets, thumbnails=thumbnails)
    case.write(REPORT, page.encode())


def _notices(inputs: dict[str, Any]) -> Iterator[str]:
    if run := inputs.get("migrated_run"):
        yield (
            "An earlier detector had judged this case, and its matches may be false. Its results "
            f"are kept in {RUNS}/{run:04}"
        )
    for source in inputs["fingerprints"]:
        if count := source.get("residuals_left_out"):
            yield (
                f"{source['file']}: its {count:,} residuals of pool photos come from an earlier "
                "filter and are not used, only its references. Export it again"
            )
    for source, cause in inputs.get("out_of_reach", {}).items():
        yield f"Out of reach: {source} ({cause})"
    if count := inputs.get("files_out_of_reach"):
        yield f"{count:,} files of earlier runs are out of reach, and keep their rows"
    for path, note in inputs.get("damaged_references", {}).items():
        yield f"Reference {path}: {note}"


def _model_notice(model: StoredModel, records: Sequence[Record], *, fits: bool) -> str:
    if not fits:
        return (
            "The stored network was trained on other cameras or references, and is not used. "
            "Run `cgap train` again."
        )
    unseen = 0
    for shard, own in by_shard(records).items():
        scores = model.files.scores([shard])
        unseen += sum(record.sha256 not in scores for record in own)
    if not unseen:
        return ""
    return (
        f"The network has not seen {unseen:,} of the photos, which are new, changed or out of "
        "reach, and has no say in their `closest`. Run `cgap train --reuse`."
    )


def _counts(column: pa.ChunkedArray) -> Counter[str]:
    return Counter({row["values"]: row["counts"] for row in column.value_counts().to_pylist()})
