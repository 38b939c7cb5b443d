"""Which files are new, changed or gone since the last run."""

from collections import Counter
from collections.abc import Iterator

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
    counts: Counter[str] = Counter()
    with csv_table(case, CHANGES_CSV, HEADER) as table:
        for kind, path, old, new in _hashes(earlier, index, listed):
            if old != new:
                change = "new" if old is None else "vanished" if new is None else "changed"
                counts[change] += 1
                table.write([(kind, spelled(path), change, old or "", new or "")])
    return dict(counts)


def _hashes(
    earlier: Earlier, index: PoolIndex, listed: Known
) -> Iterator[tuple[str, str, str | None, str | None]]:
    """The kind and the path of each file, and its hash before and now, if it was there."""
    for path, old, record, is_absent in index:
        yield "evidence", path, old, record.sha256 if record and not is_absent else None
    before = {earlier.roots(r["path"]): r["sha256"] for r in earlier.facts.get("references", ())}
    now = {photo.path: photo.sha256 for _, photo in listed}
    for path in sorted(before.keys() | now.keys()):
        yield "reference", path, before.get(path), now.get(path)
