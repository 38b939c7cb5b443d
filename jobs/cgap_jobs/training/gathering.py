"""From a finished case to its records and its labelled windows."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from cgap.errors import CgapError
from cgap.hbsa.examples import Examples, window_of
from cgap.hbsa.labels import choose_labels, hold_out
from cgap.hbsa.patches import Pixels
from cgap.text import printable
from cgap.verdicts.catalogue import Catalogue
from cgap_jobs.case.folder import CATALOGUE, Case
from cgap_jobs.case.frames import REFERENCES
from cgap_jobs.case.index import Record, load_photos, stored_records
from cgap_jobs.case.tables import RESULTS_PARQUET, read_results
from cgap_jobs.execution.runner import Runner
from cgap_jobs.progress import progress_bar
from cgap_jobs.triaging.evidence import read_evidence
from cgap_jobs.triaging.extraction import batch_size, in_batches


def checked_results(case: Case) -> pa.Table:
    """Training writes a new manifest, which must not vouch for files that have changed."""
    hashes = case.manifest()["outputs"]
    kept = [name for name in hashes if name.startswith(f"{REFERENCES}/")]
    for name in (RESULTS_PARQUET, CATALOGUE, *kept):
        if not case.has(name) or case.sha256(name) != hashes[name]:
            raise CgapError(f"{case.path(name)} differs from the manifest; run `cgap triage` again")
    return read_results(case)


def pool_records(case: Case, results: pa.Table) -> list[Record]:
    """The record behind each row. The index may also hold older ones."""
    stored: dict[tuple[str, str], Record] = {}
    for record in stored_records(case):
        key = printable(record.path), record.sha256
        stored[key] = max(stored.get(key, record), record, key=lambda one: one.version)
    rows = zip(results["path"].to_pylist(), results["sha256"].to_pylist(), strict=True)
    try:
        return [stored[row] for row in rows]
    except KeyError as error:
        raise CgapError(f"the index lacks {error.args[0][0]}; run `cgap triage` again") from error


def gather_examples(
    case: Case,
    catalogue: Catalogue,
    results: pa.Table,
    records: Sequence[Record],
    runner: Runner,
    *,
    seed: int,
    progress: bool,
) -> Examples:
    matches = results.filter(pc.field("verdict") == "match").to_batches(4096)
    labels = choose_labels(catalogue, (row for batch in matches for row in batch.to_pylist()))
    wanted = {label.sha256 for label in labels if not label.is_reference}
    sources = {record.sha256: record for record in records if record.sha256 in wanted}
    photos = load_photos(case, sorted(sources.values(), key=lambda record: record.shard))
    held_out = hold_out(labels, catalogue, photos, seed)
    files = [
        (sources[sha256].path if sha256 in sources else case.path(f"{REFERENCES}/{sha256}"), sha256)
        for sha256 in (label.sha256 for label in labels)
    ]
    windows: list[Pixels] = []
    with progress_bar("Labels", len(files), show=progress) as advance:
        for batch in runner.map(_windows, in_batches(files, batch_size(len(files), runner))):
            windows += batch
            advance(len(batch))
    return Examples(catalogue.cameras, labels, windows, held_out)


def _windows(files: Sequence[tuple[str, str]]) -> list[Pixels]:
    return [window_of(read_evidence(*file)) for file in files]
