"""Which files are new, changed or gone since the last run."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping

from cgap.text import spelled
from cgap.verdicts.enrolment import Known
from cgap_jobs.case.folder import WORK, Case
from cgap_jobs.case.tables import csv_table
from cgap_jobs.triaging.earlier import Earlier
from cgap_jobs.triaging.indexing import PoolIndex

CHANGES_CSV = f"{WORK}/changes.csv"
HEADER = ("kind", "path", "change", "sha256_before", "sha256")


def write_changes(case: Case, earlier: Earlier, index: PoolIndex, listed: Known) -> dict[str, int]:
    """`listed` are the references that were found in this run. Returns the count of each change."""
    files = {path: one.sha256 for path, one in index.records.items() if path not in index.absent}
    before = {earlier.roots(r["path"]): r["sha256"] for r in earlier.facts.get("references", ())}
    now = {photo.path: photo.sha256 for _, photo in listed}
    rows = [
        *_changes("evidence", earlier.hashes, files, index.absent),
        *_changes("reference", before, now, before),
    ]
    with csv_table(case, CHANGES_CSV, HEADER) as table:
        table.write(rows)
    return dict(Counter(change for _, _, change, _, _ in rows))


def _changes(
    kind: str, before: Mapping[str, str], now: Mapping[str, str], missed: Container[str]
) -> Iterator[tuple[str, str, str, str, str]]:
    for path in sorted(before.keys() | now.keys()):
        old, new = before.get(path), now.get(path)
        if old != new and (new is not None or path in missed):
            change = "new" if old is None else "vanished" if new is None else "changed"
            yield kind, spelled(path), change, old or "", new or ""
