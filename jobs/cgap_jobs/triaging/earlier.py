"""What the last run found, for the run that adds to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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
    exact_paths,
    finding_in,
    read_members,
    read_results,
)


@dataclass(frozen=True)
class Earlier:
    """Files go by the paths that they have today. The default is a case without a past."""

    facts: dict[str, Any] = field(default_factory=dict)
    roots: Roots = field(default_factory=lambda: Roots({}))
    moves: dict[str, str] = field(default_factory=dict)  # of each pool file that has moved
    hashes: dict[str, str] = field(default_factory=dict)
    _places: dict[str, int] = field(default_factory=dict)
    _results: pa.Table | None = None
    _members: Sequence[dict[str, str]] = ()

    @classmethod
    def of(cls, run: Run, records: Sequence[Record], given: Moves | None) -> Self:
        results = read_results(run.case, run.intact(RESULTS_PARQUET))
        paths = exact_paths(results, {record.path for record in records})
        hashes = dict(zip(paths, results["sha256"].to_pylist(), strict=True))
        roots = find_roots(run.case, run.facts, hashes, given)
        moves = {path: new for path in paths if (new := roots(path)) != path}
        return cls(
            run.facts,
            roots,
            moves,
            {moves.get(path, path): sha256 for path, sha256 in hashes.items()},
            {moves.get(path, path): place for place, path in enumerate(paths)},
            results,
            read_members(run.case, run.intact(MEMBERS_CSV)),
        )

    @property
    def is_outdated(self) -> bool:
        return bool(self.facts) and not has_current_filter(self.facts)

    def finding(self, path: str) -> Finding:
        assert self._results is not None
        return finding_in(self._results.slice(self._places[path], 1).to_pylist()[0], path)

    def groups(self) -> Iterator[tuple[str, str]]:
        """(sha256, group) of each photo and reference that had a group."""
        if self._results is not None:
            rows = self._results.select(["sha256", "group"]).to_pydict().values()
            yield from ((sha256, group) for sha256, group in zip(*rows, strict=True) if group)
        yield from ((member["sha256"], member["group"]) for member in self._members)
