"""`cgap verify`: hash the evidence and the outputs again."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import pyarrow as pa

from cgap.errors import CgapError
from cgap_jobs.case.folder import MANIFEST, SHEETS, Case, Location
from cgap_jobs.case.index import INDEX, Record, check_shard, every_record
from cgap_jobs.case.model import by_shard
from cgap_jobs.case.roots import Moves, find_roots
from cgap_jobs.case.tables import RESULTS_PARQUET, hashed_paths, read_results
from cgap_jobs.execution.runner import InProcess, open_runner
from cgap_jobs.handoff.sheet_list import Sheet, outdated, read_list
from cgap_jobs.progress import progress_bar
from cgap_jobs.rows import Rows
from cgap_jobs.storage import StoreError, location_exists
from cgap_jobs.storage.archives import SEPARATOR
from cgap_jobs.storage.hashing import digests
from cgap_jobs.triaging.extraction import batch_size, in_batches
from cgap_jobs.triaging.pool import list_files


class Change(NamedTuple):
    kind: str  # "evidence", "reference" or "output"
    path: str
    what: str


class Verification(NamedTuple):
    checked: int
    changes: list[Change]
    manifest_sha256: str  # the manifest vouches for the rest, so note this down elsewhere


class Expected(NamedTuple):
    kind: str
    path: str
    sha256: str


def verify(
    case: Location, *, roots: Moves | None = None, ray: str = "auto", progress: bool = False
) -> Verification:
    """Name every file that is changed, missing or new since the triage. The case is only read.

    `roots` maps old locations of the evidence to new ones.
    """
    opened = Case.open(case)
    manifest = opened.manifest()
    outputs = [Expected("output", opened.path(n), sha) for n, sha in manifest["outputs"].items()]
    changes = [
        change for batch in InProcess().map(_check, in_batches(outputs, 4)) for change in batch
    ]
    records = Rows(Record._make, every_record(opened))
    changed = {change.path for change in changes}
    indexed = {record.path: record.sha256 for record in records}
    if opened.path(RESULTS_PARQUET) in changed:
        hashes = indexed
    else:
        results = read_results(opened)
        hashes = dict(hashed_paths(results.to_batches(), indexed))
        changes += _outdated_sheets(opened, results, manifest["outputs"], changed)
    today = find_roots(opened, manifest, hashes.items(), roots)
    files = [Expected("reference", today(r["path"]), r["sha256"]) for r in manifest["references"]]
    files += [Expected("evidence", today(path), sha256) for path, sha256 in hashes.items()]
    files = [file for file in files if file.sha256]
    with (
        open_runner(ray, len(files)) as runner,
        progress_bar("Hashing", len(files), show=progress) as advance,
    ):
        batches = in_batches(files, batch_size(len(files), runner))
        for batch, found in zip(batches, runner.map(_check, batches), strict=True):
            changes += found
            advance(len(batch))
        shards = runner.map(partial(_check_shard, opened), list(by_shard(records).values()))
        changes += [change for change in shards if change]
    lost = len(hashes.keys() - indexed.keys()) - manifest["inputs"].get("files_not_indexed", 0)
    if lost > 0:
        changes.append(Change("output", opened.path(INDEX), f"has lost {lost:,} of its records"))
    pools = [today(pool) for pool in manifest["inputs"]["pool"]]
    changes += _new_files(opened, pools, set(map(today, hashes)))
    return Verification(len(outputs) + len(files), changes, opened.sha256(MANIFEST))


def _check(files: Sequence[Expected]) -> list[Change]:
    changes = []
    for kind, path, sha256 in files:
        try:
            if digests(path, ["sha256"]) != [sha256]:
                changes.append(Change(kind, path, "changed"))
        except FileNotFoundError:
            changes.append(Change(kind, path, "missing"))
        except OSError as error:
            changes.append(Change(kind, path, f"cannot be read: {error.strerror or error}"))
    return changes


def _check_shard(case: Case, records: Sequence[Record]) -> Change | None:
    try:
        check_shard(case, records)
    except CgapError:
        return Change("output", case.path(f"{INDEX}/{records[0].shard}.codes"), "changed")
    return None


def _outdated_sheets(
    case: Case, results: pa.Table, outputs: Container[str], changed: Container[str]
) -> list[Change]:
    folder = Case(case.path(SHEETS))
    lists = [
        name
        for name in case.names(SHEETS)
        if name.endswith(".json") and f"{SHEETS}/{name}" in outputs
    ]
    sheets: dict[str, Sheet] = {}
    for name in lists:
        sheets |= {} if folder.path(name) in changed else read_list(folder, name)
    stale = outdated(sheets, results)
    return [Change("output", folder.path(name), "no longer holds") for name in stale]


def _new_files(case: Case, pools: Sequence[str], known: set[str]) -> Iterator[Change]:
    for pool in pools:
        try:
            there = [pool] if location_exists(pool) else []
            files = list_files(there, skip=case.location, confined=True)
        except StoreError:
            continue  # each of its files is already named as missing
        # Earlier versions gave a document one row, and did not list the pictures in it.
        paths = (file.path for file in files if known.isdisjoint(_containers_and_self(file.path)))
        yield from (Change("evidence", path, "new") for path in paths)


def _containers_and_self(path: str) -> Iterator[str]:
    return accumulate(path.split(SEPARATOR), lambda outer, name: outer + SEPARATOR + name)
