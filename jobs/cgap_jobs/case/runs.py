"""The record of every run: `runs/0001/` holds its facts and its tables, and never changes.

`run.json` is written last, so a run counts whole or not at all. A later run builds on the last
record, never on the case's own tables, which a killed run may have replaced in part.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cgap.errors import CgapError
from cgap_jobs.case.folder import MANIFEST, RUNS, Case
from cgap_jobs.case.tables import MEMBERS_CSV, RESULTS_CSV, RESULTS_PARQUET

FACTS = "run.json"
TABLES = (RESULTS_CSV, RESULTS_PARQUET, MEMBERS_CSV)


@dataclass(frozen=True)
class Run:
    case: Case
    number: int
    facts: dict[str, Any]  # as in the manifest, with the hashes of its own `tables`

    def name(self, table: str) -> str:
        return _name(self.number, table)

    def intact(self, table: str) -> str:
        """The name of a copy of this table that has not changed since the run."""
        for name in (self.name(table), table):
            if self.case.has(name) and self.case.sha256(name) == self.facts["tables"].get(table):
                return name
        raise CgapError(
            f"{self.case.path(self.name(table))} is missing or has changed; restore it, or "
            "start afresh with `--replace`"
        )


def stored_runs(case: Case) -> list[Run]:
    numbers = sorted({int(name) for name in case.names(RUNS) if name.isdecimal()})
    finished = (number for number in numbers if case.has(_name(number, FACTS)))
    return [Run(case, number, case.read_json(_name(number, FACTS))) for number in finished]


def last_run(case: Case) -> Run | None:
    """While the case is held. Results without a record, as before format 3, get one first."""
    if runs := stored_runs(case):
        return runs[-1]
    if not case.has(MANIFEST):
        return None
    facts = case.manifest()
    outputs = facts.pop("outputs")
    return _record(case, facts.get("run", 1), facts, {table: outputs[table] for table in TABLES})


def record_run(case: Case, facts: dict[str, Any], further: Sequence[str] = ()) -> Run:
    """Keep the case's present tables, and these `further` ones, as its next run."""
    number = max((run.number for run in stored_runs(case)), default=0) + 1
    return _record(case, number, facts, {name: case.sha256(name) for name in (*TABLES, *further)})


def _record(case: Case, number: int, facts: dict[str, Any], hashes: dict[str, str]) -> Run:
    tables = {name.rpartition("/")[2]: sha256 for name, sha256 in hashes.items()}
    run = Run(case, number, facts | {"run": number, "tables": tables})
    for name, table in zip(hashes, tables, strict=True):
        if case.has(name):
            case.copy(case.path(name), run.name(table))
    case.write_json(run.name(FACTS), run.facts)
    return run


def run_hashes(case: Case) -> dict[str, str]:
    """Of every file of every record."""
    hashes: dict[str, str] = {}
    for run in stored_runs(case):
        hashes |= {run.name(table): sha256 for table, sha256 in run.facts["tables"].items()}
        hashes[run.name(FACTS)] = case.sha256(run.name(FACTS))
    return hashes


def known_sources(facts: Mapping[str, Any]) -> list[str]:
    """Before format 3, there was one at most."""
    known = facts["inputs"]["known"] or []
    return [known] if isinstance(known, str) else known


def _name(number: int, file: str) -> str:
    return f"{RUNS}/{number:04}/{file}"
