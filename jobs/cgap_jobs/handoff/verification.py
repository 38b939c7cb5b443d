"""`cgap verify`: hash the evidence and the outputs again."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from cgap.errors import CgapError
from cgap.text import printable
from cgap_jobs.case.folder import MANIFEST, Case, Location
from cgap_jobs.case.index import INDEX, Record, load_photos, stored_records
from cgap_jobs.case.model import by_shard
from cgap_jobs.case.tables import RESULTS_PARQUET, read_results
from cgap_jobs.execution.runner import InProcess, open_runner
from cgap_jobs.progress import progress_bar
from cgap_jobs.triaging.evidence import digests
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


def verify(case: Location, *, ray: str = "auto", progress: bool = False) -> Verification:
    """Name every file that is changed, missing or new since the triage. The case is only read."""
    opened = Case.open(case)
    manifest = opened.manifest()
    outputs = [Expected("output", opened.path(n), sha) for n, sha in manifest["outputs"].items()]
    changes = [
        change for batch in InProcess().map(_check, in_batches(outputs, 4)) for change in batch
    ]
    records = list(stored_records(opened))
    if any(change.path == opened.path(RESULTS_PARQUET) for change in changes):
        hashes = {record.path: record.sha256 for record in records}
    else:
        # The index keeps names that are not valid UTF-8 exactly; the results spell them out.
        exact = {printable(record.path): record.path for record in records}
        rows = read_results(opened).select(["path", "sha256"]).to_pydict().values()
        hashes = {exact.get(path, path): sha256 for path, sha256 in zip(*rows, strict=True)}
    files = [Expected("reference", r["path"], r["sha256"]) for r in manifest["references"]]
    files += [Expected("evidence", path, sha256) for path, sha256 in hashes.items()]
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
    if lost := len(hashes.keys() - {record.path for record in records}):
        changes.append(Change("output", opened.path(INDEX), f"has lost {lost:,} of its records"))
    changes += _new_files(opened, manifest["inputs"]["pool"], hashes)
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
        list(load_photos(case, records))
    except CgapError:
        return Change("output", case.path(f"{INDEX}/{records[0].shard}.codes"), "changed")
    return None


def _new_files(case: Case, pools: Sequence[str], known: dict[str, str]) -> Iterator[Change]:
    for pool in pools:
        try:
            files = list_files([pool], skip=case.location)
        except CgapError:
            continue  # each of its files is already named as missing
        yield from (
            Change("evidence", file.path, "new") for file in files if file.path not in known
        )
