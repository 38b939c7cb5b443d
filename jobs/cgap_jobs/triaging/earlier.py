"""What the last run found, for the run that adds to it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, islice, starmap
from typing import Any, Self

import pyarrow as pa

from cgap.verdicts.findings import Finding
from cgap_jobs.case.folder import has_current_filter
from cgap_jobs.case.index import Record
from cgap_jobs.case.roots import Moves, Roots, find_roots
from cgap_jobs.case.runs import Run
from cgap_jobs.case.tables import (
    MEMBERS_CSV,
    RESULTS_PARQUET,
    finding_in,
    hashed_paths,
    read_members,
    result_batches,
)
from cgap_jobs.rows import Rows, in_path_order


@dataclass(frozen=True)
class Earlier:
    """Files go by the paths that they have today. The default is a case without a past."""

    facts: dict[str, Any] = field(default_factory=dict)
    roots: Roots = field(default_factory=lambda: Roots({}))
    moves: Sequence[tuple[str, str]] = ()  # the old and new path of each pool file that has moved
    files: Sequence[tuple[str, str]] = ()  # the path and the hash in each row of the results
    _batches: Callable[[Sequence[str] | None], Iterable[pa.RecordBatch]] = field(
        default=lambda columns: ()
    )
    _members: Sequence[tuple[str, str]] = ()

    @classmethod
    def of(cls, run: Run, records: Iterable[Record], given: Moves | None) -> Self:
        batches = partial(result_batches, run.case, run.intact(RESULTS_PARQUET))
        indexed = (record.path for record in records)
        recorded = Rows(tuple, hashed_paths(batches(["path", "sha256"]), indexed))
        roots = find_roots(run.case, run.facts, recorded, given)
        moves = Rows(tuple, ((old, new) for old, _ in recorded if (new := roots(old)) != old))
        files = Rows(tuple, ((roots(old), sha) for old, sha in recorded)) if moves else recorded
        members = read_members(run.case, run.intact(MEMBERS_CSV))
        groups = Rows(tuple, ((member["sha256"], member["group"]) for member in members))
        return cls(run.facts, roots, moves, files, batches, groups)

    @property
    def is_outdated(self) -> bool:
        return bool(self.facts) and not has_current_filter(self.facts)

    def findings(self, paths: Collection[str]) -> Iterator[Finding]:
        """Sorted by path."""
        rows = (tuple(finding.row().values()) for finding in self._findings(paths))
        return starmap(Finding, in_path_order(tuple, rows))

    def groups(self) -> Iterator[tuple[str, str]]:
        """(sha256, group) of each photo and reference that had a group."""
        for batch in self._batches(["sha256", "group"]):
            rows = zip(batch["sha256"].to_pylist(), batch["group"].to_pylist(), strict=True)
            yield from ((sha256, group) for sha256, group in rows if group)
        yield from self._members

    def _findings(self, paths: Collection[str]) -> Iterator[Finding]:
        files = iter(self.files)
        for batch in self._batches(None) if paths else ():
            own = [path for path, _ in islice(files, len(batch))]
            wanted = [path in paths for path in own]
            yield from map(finding_in, batch.filter(wanted).to_pylist(), compress(own, wanted))
