"""`cgap sheets`: one printable page for each match."""

import hashlib
import posixpath
import re
from collections.abc import Sequence
from functools import partial
from os import fspath
from typing import Any

import pyarrow.compute as pc

from cgap.errors import CgapError
from cgap.report.sheet import render_sheet
from cgap.text import printable
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.frame_library import FrameLibrary
from cgap.verdicts.peaks import frame_peak, window_peak
from cgap_jobs.case.folder import Case, Location
from cgap_jobs.case.frames import frame_library
from cgap_jobs.case.index import Record, load_photos
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.progress import progress_bar
from cgap_jobs.storage import store_for
from cgap_jobs.training.gathering import checked_results, pool_records
from cgap_jobs.triaging.evidence import read_evidence

SHEETS = "sheets"


def write_sheets(
    case: Location,
    photos: Sequence[Location] = (),
    *,
    out: Location | None = None,
    progress: bool = False,
) -> list[str]:
    """A sheet for each of these matches, or for all, in `out` or the case. Returns their paths."""
    opened = Case.open(case)
    results, catalogue = checked_results(opened), opened.catalogue()
    records = {printable(record.path): record for record in pool_records(opened, results)}
    rows = {r["path"]: r for r in results.filter(pc.field("verdict") == "match").to_pylist()}
    paths = [printable(store_for(fspath(p)).absolute(fspath(p))) for p in photos] or list(rows)
    if missing := [path for path in paths if path not in rows]:
        raise CgapError(f"{missing[0]} is not a match in this case")
    folder = Case.at(opened.path(SHEETS) if out is None else out)
    frames, facts = frame_library(opened, catalogue), opened.manifest()
    step = partial(_write_sheet, opened, folder, catalogue, frames, facts)
    written = []
    with progress_bar("Sheets", len(paths), show=progress) as advance:
        for path in InProcess().map(step, [(rows[path], records[path]) for path in paths]):
            written.append(path)
            advance(1)
    return written


def _write_sheet(
    case: Case,
    folder: Case,
    catalogue: Catalogue,
    frames: FrameLibrary,
    facts: dict[str, Any],
    match: tuple[dict[str, Any], Record],
) -> str:
    row, record = match
    (photo,) = load_photos(case, [record])
    if row["look"] == "frame":
        peak = frame_peak(read_evidence(record.path, record.sha256), row, frames)
    else:
        peak = window_peak(photo, row, catalogue)
    stem = re.sub(r"[^\w.-]", "_", posixpath.basename(row["path"]))[:60]
    name = f"{stem}.{hashlib.sha256(row['path'].encode()).hexdigest()[:8]}.html"
    folder.write(name, render_sheet(row, peak, catalogue, facts).encode())
    return folder.path(name)
