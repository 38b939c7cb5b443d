"""`cgap sheets`: a printable sheet for each match, or for any other file."""

import hashlib
import posixpath
import re
from collections.abc import Container, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgap.errors import CgapError
from cgap.index.edits import Search
from cgap.report.sheet import render_sheet
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.peaks import review
from cgap_jobs.case.finished import Pool, checked_results, pool_records
from cgap_jobs.case.folder import LOCK, SHEETS, Case, Location
from cgap_jobs.case.index import Record, load_photos
from cgap_jobs.case.manifest import write_manifest
from cgap_jobs.case.model import StoredModel
from cgap_jobs.case.roots import Moves
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.handoff.sheet_list import Sheet, claim, list_name, outdated, read_list
from cgap_jobs.progress import progress_bar
from cgap_jobs.triaging.evidence import ChangedEvidence
from cgap_jobs.triaging.job import migrate
from cgap_jobs.triaging.outputs import REPORT, write_report
from cgap_jobs.triaging.settings import Settings

# A file name has at most 255 bytes.
STEM_LETTERS, STEM_BYTES = 60, 200


def write_sheets(
    case: Location,
    photos: Sequence[Location] = (),
    *,
    every_verdict: bool = False,
    out: Location | None = None,
    roots: Moves | None = None,
    progress: bool = False,
) -> list[str]:
    """Sheets in `out` or the case, whose report then links them. Returns their paths.

    They are for these `photos`, or else for each match, or for each file with `every_verdict`.
    Earlier sheets there that no longer hold are removed. `roots` maps old locations of the
    evidence to new ones.
    """
    opened = Case.open(case)
    migrate(opened, roots=roots, progress=progress)  # no sheet may assert an outdated match
    folder = Case.at(opened.path(SHEETS) if out is None else out)
    in_case = folder.location == opened.path(SHEETS)
    with opened.store.lock(opened.path(LOCK)) if in_case else nullcontext():
        results, gallery = checked_results(opened), opened.gallery()
        chosen = _chosen(results, pool_records(opened, results, roots), photos, every_verdict)
        sheets = read_list(folder, listing := list_name(opened))
        for name in outdated(sheets, results):
            # One that somebody has edited is theirs.
            if folder.has(name) and folder.sha256(name) == sheets[name].sha256:
                folder.delete(name)
            del sheets[name]
        step = partial(_write_sheet, opened, folder, gallery, opened.manifest())
        written, failures = [], []
        with progress_bar("Sheets", len(chosen), show=progress) as advance:
            for file, outcome in zip(chosen, InProcess().map(step, chosen), strict=True):
                if isinstance(outcome, ChangedEvidence):
                    failures.append(outcome)
                else:
                    sheets[name := _name(file.row["path"])] = outcome
                    written.append(folder.path(name))
                advance(1)
        if sheets or folder.has(listing):
            folder.write_json(listing, sheets)
            if in_case:
                hashes = {name: sheet.sha256 for name, sheet in sheets.items()}
                _vouch_for(opened, hashes | {listing: folder.sha256(listing)})
                _link_from_report(opened, results, gallery, sheets, roots)
    if failures:
        kind = "matches" if all(file.row["camera"] for file in chosen) else "files"
        raise CgapError(f"{len(failures):,} of {len(chosen):,} {kind} got no sheet: {failures[0]}")
    return written


class PoolFile(NamedTuple):
    row: dict[str, Any]
    path: str  # as recorded
    record: Record | None


def _chosen(
    results: pa.Table, pool: Pool, photos: Sequence[Location], every_verdict: bool
) -> list[PoolFile]:
    if photos:
        by_path = {path: place for place, path in enumerate(pool.paths)}
        by_path |= {record.path: place for place, record in enumerate(pool.records) if record}
        try:
            places = np.array([by_path[Case.at(photo).location] for photo in photos])
        except KeyError as error:
            raise CgapError(f"{error.args[0]} is not in this case") from error
    else:
        places = np.flatnonzero(pc.equal(results["verdict"], "match").to_numpy() | every_verdict)
    rows = results.take(places).to_pylist()
    return [PoolFile(r, pool.paths[n], pool.records[n]) for r, n in zip(rows, places, strict=True)]


def _name(path: str) -> str:
    stem = re.sub(r"[^\w.-]", "_", posixpath.basename(path))[:STEM_LETTERS]
    stem = stem.encode()[:STEM_BYTES].decode(errors="ignore")
    return f"{stem}.{hashlib.sha256(path.encode()).hexdigest()[:8]}.html"


def _write_sheet(
    case: Case, folder: Case, gallery: Gallery, facts: dict[str, Any], file: PoolFile
) -> Sheet | ChangedEvidence:
    row, path, record = file
    reviewed = None
    if row["closest"]:
        if record is None:
            return ChangedEvidence(f"{path} was out of reach in the last run")
        (photo,) = load_photos(case, [record])
        # A search that the triage spared could find what the row denies.
        resized, was_found = Settings.of(facts).second_look, row["verdict"] != "no_match"
        search = Search(resized) if was_found else Search(resized, (), ())
        reviewed = review(photo, row["closest"], gallery, search)
    page = render_sheet(row, reviewed, gallery, facts).encode()
    folder.write(_name(row["path"]), page)
    return Sheet(hashlib.sha256(page).hexdigest(), claim(row))


def _link_from_report(
    case: Case, results: pa.Table, gallery: Gallery, sheets: Container[str], roots: Moves | None
) -> None:
    """A report that somebody has changed stays as it is, for `verify` to name."""
    manifest, model = case.manifest(), StoredModel.of(case)
    if not case.has(REPORT) or case.sha256(REPORT) != manifest["outputs"][REPORT]:
        return
    names = ((path, _name(path)) for path in results["path"].to_pylist())
    links = {path: f"{SHEETS}/{name}" for path, name in names if name in sheets}
    training = model.record if model and model.fits(gallery) else None
    write_report(case, results, gallery, manifest, training, sheets=links, roots=roots)
    write_manifest(case, manifest, (), manifest["outputs"] | {REPORT: case.sha256(REPORT)})


def _vouch_for(case: Case, sheets: dict[str, str]) -> None:
    manifest = case.manifest()
    outputs = {n: sha for n, sha in manifest["outputs"].items() if not n.startswith(f"{SHEETS}/")}
    outputs |= {f"{SHEETS}/{name}": sha256 for name, sha256 in sheets.items()}
    write_manifest(case, manifest, (), outputs)
