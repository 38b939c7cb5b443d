"""The results and the records of a finished case, for the commands that build on them."""

from typing import NamedTuple

import pyarrow as pa

from cgap.errors import CgapError
from cgap_jobs.case.folder import GALLERY, Case
from cgap_jobs.case.index import Record, stored_records
from cgap_jobs.case.references import REFERENCES
from cgap_jobs.case.roots import Moves, find_roots
from cgap_jobs.case.tables import RESULTS_PARQUET, hashed_paths, read_results


def checked_results(case: Case) -> pa.Table:
    """The caller writes a new manifest, which must not vouch for files that have changed."""
    hashes = case.manifest()["outputs"]
    kept = [name for name in hashes if name.startswith(f"{REFERENCES}/")]
    for name in (RESULTS_PARQUET, GALLERY, *kept):
        if not case.has(name) or case.sha256(name) != hashes[name]:
            raise CgapError(f"{case.path(name)} differs from the manifest; run `cgap triage` again")
    return read_results(case)


class Pool(NamedTuple):
    """For each row of a case's results, the recorded path and the record, if it has a usable one.

    The records have the paths at which the files lie today.
    """

    paths: list[str]
    records: list[Record | None]


def pool_records(case: Case, results: pa.Table, given: Moves | None = None) -> Pool:
    """The index may also hold older records."""
    stored: dict[tuple[str, str], Record] = {}
    for record in stored_records(case):
        key = record.path, record.sha256
        stored[key] = max(stored.get(key, record), record, key=lambda one: one.version)
    rows = list(hashed_paths(results.to_batches(), (path for path, _ in stored)))
    paths, manifest = [path for path, _ in rows], case.manifest()
    lacking = [path for path, sha256 in rows if (path, sha256) not in stored]
    if len(lacking) > manifest["inputs"].get("files_out_of_reach", 0):
        raise CgapError(f"the index lacks {lacking[0]}; run `cgap triage` again")
    roots = find_roots(case, manifest, rows, given)
    records = map(stored.get, rows)
    return Pool(paths, [record and record._replace(path=roots(record.path)) for record in records])
