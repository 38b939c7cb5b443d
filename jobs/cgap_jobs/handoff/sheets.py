"""`cgap sheets`: one printable page for each match."""

import hashlib
import posixpath
import re
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from cgap.errors import CgapError
from cgap.report.sheet import render_sheet
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.peaks import peak_of
from cgap_jobs.case.folder import LOCK, SHEETS, Case, Location
from cgap_jobs.case.index import Record, load_photos
from cgap_jobs.case.manifest import write_manifest
from cgap_jobs.case.roots import Moves
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.handoff.sheet_list import Sheet, claim, list_name, outdated, read_list
from cgap_jobs.progress import progress_bar
from cgap_jobs.training.gathering import checked_results, pool_records
from cgap_jobs.triaging.evidence import ChangedEvidence
from cgap_jobs.triaging.job import migrate

# A file name has at most 255 bytes.
STEM_LETTERS, STEM_BYTES = 60, 200


def write_sheets(
    case: Location,
    photos: Sequence[Location] = (),
    *,
    out: Location | None = None,
    roots: Moves | None = None,
    progress: bool = False,
) -> list[str]:
    """A sheet for each of these matches, or for all, in `out` or the case. Returns their paths.

    Earlier sheets there that no longer hold are removed. `roots` maps old locations of the
    evidence to new ones.
    """
    opened = Case.open(case)
    migrate(opened, roots=roots, progress=progress)  # no sheet may assert an outdated match
    folder = Case.at(opened.path(SHEETS) if out is None else out)
    in_case = folder.location == opened.path(SHEETS)
    with opened.store.lock(opened.path(LOCK)) if in_case else nullcontext():
        matches, gallery = _matches(opened, roots), opened.gallery()
        chosen, listing = _chosen(matches, photos), list_name(opened)
        sheets = read_list(folder, listing)
        for name in outdated(sheets, (match.row for match in matches)):
            # One that somebody has edited is theirs.
            if folder.has(name) and folder.sha256(name) == sheets[name].sha256:
                folder.delete(name)
            del sheets[name]
        step = partial(_write_sheet, opened, folder, gallery, opened.manifest())
        written, failures = [], []
        with progress_bar("Sheets", len(chosen), show=progress) as advance:
            for match, outcome in zip(chosen, InProcess().map(step, chosen), strict=True):
                if isinstance(outcome, ChangedEvidence):
                    failures.append(outcome)
                else:
                    sheets[_name(match)] = outcome
                    written.append(folder.path(_name(match)))
                advance(1)
        if sheets or folder.has(listing):
            folder.write_json(listing, sheets)
            if in_case:
                hashes = {name: sheet.sha256 for name, sheet in sheets.items()}
                _vouch_for(opened, hashes | {listing: folder.sha256(listing)})
    if failures:
        raise CgapError(f"{len(failures):,} of {len(chosen):,} matches got no sheet: {failures[0]}")
    return written


class Match(NamedTuple):
    row: dict[str, Any]
    path: str  # as recorded
    record: Record | None


def _matches(case: Case, roots: Moves | None) -> list[Match]:
    results = checked_results(case)
    pool, is_match = pool_records(case, results, roots), pc.equal(results["verdict"], "match")
    rows, places = results.filter(is_match).to_pylist(), np.flatnonzero(is_match.to_numpy())
    return [Match(row, pool.paths[n], pool.records[n]) for row, n in zip(rows, places, strict=True)]


def _chosen(matches: list[Match], photos: Sequence[Location]) -> list[Match]:
    by_path = {match.path: match for match in matches}
    by_path |= {match.record.path: match for match in matches if match.record}
    try:
        return [by_path[Case.at(photo).location] for photo in photos] or matches
    except KeyError as error:
        raise CgapError(f"{error.args[0]} is not a match in this case") from error


def _name(match: Match) -> str:
    path = match.row["path"]
    stem = re.sub(r"[^\w.-]", "_", posixpath.basename(path))[:STEM_LETTERS]
    stem = stem.encode()[:STEM_BYTES].decode(errors="ignore")
    return f"{stem}.{hashlib.sha256(path.encode()).hexdigest()[:8]}.html"


def _write_sheet(
    case: Case,
    folder: Case,
    gallery: Gallery,
    facts: dict[str, Any],
    match: Match,
) -> Sheet | ChangedEvidence:
    row, path, record = match
    if record is None:
        return ChangedEvidence(f"{path} was out of reach in the last run")
    (photo,) = load_photos(case, [record])
    peak = peak_of(photo, row["camera"], gallery)
    page = render_sheet(row, peak, gallery, facts).encode()
    folder.write(_name(match), page)
    return Sheet(hashlib.sha256(page).hexdigest(), claim(row))


def _vouch_for(case: Case, sheets: dict[str, str]) -> None:
    manifest = case.manifest()
    outputs = {n: sha for n, sha in manifest["outputs"].items() if not n.startswith(f"{SHEETS}/")}
    outputs |= {f"{SHEETS}/{name}": sha256 for name, sha256 in sheets.items()}
    write_manifest(case, manifest, (), outputs)
