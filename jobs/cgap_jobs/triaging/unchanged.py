"""Tell whether the last run's results still hold, so that a run need not group and judge again.

One digest covers all that grouping and judging are given, and the files that they wrote. It is
taken in the same way at the end of one run and at the start of the next.
"""

import hashlib
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cgap
import cgap_jobs
from cgap.verdicts.enrolment import Known
from cgap_jobs.case.derived import RELEASE
from cgap_jobs.case.folder import GALLERY, Case
from cgap_jobs.case.index import DamagedShard, Record, check_shard
from cgap_jobs.case.manifest import library_versions
from cgap_jobs.case.measured import pack_photo
from cgap_jobs.case.model import StoredModel, by_shard
from cgap_jobs.case.tables import RESULTS_CSV, RESULTS_PARQUET, result_batches
from cgap_jobs.execution.runner import Runner
from cgap_jobs.progress import progress_bar
from cgap_jobs.rows import Rows
from cgap_jobs.storage.hashing import digests
from cgap_jobs.triaging.extraction import LARGEST_SHARD, in_batches
from cgap_jobs.triaging.indexing import PoolIndex
from cgap_jobs.triaging.inputs import Inputs
from cgap_jobs.triaging.settings import Settings


@dataclass(frozen=True)
class Basis:
    """All that a verdict may rest on."""

    inputs: Inputs
    index: PoolIndex
    references: Known
    settings: Settings
    model: StoredModel | None

    def digest(self) -> str:
        digest = hashlib.sha256()
        for part in self._parts():
            digest.update(ascii(part).encode() + b"\n")
        return digest.hexdigest()

    def is_intact(self, runner: Runner, *, progress: bool) -> bool:
        """Read what judging would read, as damage need not change a file's size or time."""
        case, files = self.inputs.case, Rows[tuple[str, str]](tuple)
        batches = result_batches(case, RESULTS_PARQUET, ["sha256", "camera", "md5"])
        rows = (row for batch in batches for row in batch.to_pylist())
        for file, row in zip(self.index, rows, strict=True):
            if not file.is_absent and self.settings.wants_hashes(row["sha256"], row["camera"]):
                if not row["md5"]:  # it could not be read again then, but perhaps now
                    return False
                files.append((file.path, row["sha256"]))
        steps = [
            *(partial(_check_shard, case, own) for own in by_shard(self.index.records).values()),
            *(partial(_check_files, own) for own in in_batches(files, LARGEST_SHARD)),
        ]
        with progress_bar("Checking", len(steps), show=progress) as advance:
            for is_intact in runner.map(operator.call, steps):
                if not is_intact:
                    return False
                advance(1)
        return True

    def _parts(self) -> Iterator[object]:
        yield RELEASE, SOURCE, library_versions(), self.settings, list(self.inputs.bundles)
        for camera, photo in self.references:
            yield camera, photo.path, photo.sha256, hashlib.sha256(pack_photo(photo)).hexdigest()
        shards = set()
        for path, _, record, is_absent in self.index:
            if record and record.failure:
                # Some are tried in every run, and then land in a new shard.
                record = record._replace(shard="", offset=0)
            elif record:
                shards.add(record.shard)
            yield path, record and tuple(record), is_absent
        case, names = self.inputs.case, [RESULTS_CSV, RESULTS_PARQUET, GALLERY]
        if self.model:
            yield self.model.files.version
            names += map(self.model.files.scores_name, sorted(shards))
        yield from ((name, case.has(name) and case.sha256(name)) for name in names)


def _source_digest() -> str:
    digest = hashlib.sha256()
    for package in (cgap, cgap_jobs):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


# A checkout can change without a new release. Taken on import, so that it is of the code that runs.
SOURCE = _source_digest()


def _check_shard(case: Case, records: Sequence[Record]) -> bool:
    try:
        check_shard(case, records)
    except DamagedShard:
        return False
    return True


def _check_files(files: Sequence[tuple[str, str]]) -> bool:
    try:
        return all(digests(path, ["sha256"]) == [sha256] for path, sha256 in files)
    except OSError:
        return False
