"""Measure the files that the index does not hold yet."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from cgap.residuals.photo import Photo
from cgap.verdicts.enrolment import Known
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import Record, stored_records, write_shard
from cgap_jobs.execution.runner import Runner
from cgap_jobs.storage import FileInfo, store_for
from cgap_jobs.triaging.known import Labelled
from cgap_jobs.triaging.pool import measure_file

SMALLEST_SHARD, LARGEST_SHARD = 4, 128
REFERENCES = "references"

Item = TypeVar("Item")


def in_batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def batch_size(count: int, runner: Runner) -> int:
    """Small jobs are cut finer, to keep every worker busy."""
    return min(max(count // (8 * runner.workers), SMALLEST_SHARD), LARGEST_SHARD)


def unchanged_records(case: Case, files: Sequence[FileInfo]) -> dict[str, Record]:
    current = {file.path: file for file in files}
    return {
        record.path: record
        for record in stored_records(case)
        if record.version
        and current.get(record.path) == (record.path, record.size, record.version, "")
    }


def extract(
    case: Case, files: Sequence[FileInfo], runner: Runner, advance: Callable[[int], None]
) -> dict[str, Record]:
    records = {}
    shards = in_batches(files, batch_size(len(files), runner))
    for shard in runner.map(partial(_extract_shard, case), shards):
        records.update({record.path: record for record in shard})
        advance(len(shard))
    return records


def measure_references(
    case: Case, references: Sequence[Labelled], runner: Runner, advance: Callable[[int], None]
) -> Known:
    known: list[tuple[str, Photo]] = []
    batches = in_batches(references, batch_size(len(references), runner))
    for batch in runner.map(partial(_measure_references, case), batches):
        known += batch
        advance(len(batch))
    return known


def _extract_shard(case: Case, files: Sequence[FileInfo]) -> list[Record]:
    return write_shard(case, ((file, measure_file(file)) for file in files))


def _measure_references(case: Case, references: Sequence[Labelled]) -> Known:
    known = []
    for camera, file in references:
        photo = measure_file(file, reference=True)
        # The whole file is the most compact full-frame form, and outlives any change of method.
        if photo.code and not case.has(f"{REFERENCES}/{photo.sha256}"):
            with store_for(file.path).open(file.path) as stream:
                case.write(f"{REFERENCES}/{photo.sha256}", stream.read())
        known.append((camera, photo))
    return known
