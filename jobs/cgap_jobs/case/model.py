"""A case's trained network, and its answers for the pool. Nothing here loads PyTorch.

A model's files are named by its version, and the manifest names the version, so a new model
replaces the old one whole or not at all. Its answers lie in one file for each shard of the index.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cgap.errors import CgapError
from cgap.hbsa.labels import trusted_references
from cgap.hbsa.record import TrainingRecord, Trial
from cgap.verdicts.gallery import Gallery
from cgap_jobs.case.folder import MANIFEST, Case
from cgap_jobs.case.index import Record
from cgap_jobs.case.tables import csv_table
from cgap_jobs.rows import Rows

MODEL = "model"
WEIGHTS, RECORD, TRIALS = "safetensors", "json", "trials.csv"
OWN_FILE = re.compile(rf"[0-9a-f]{{16}}\.({WEIGHTS}|{RECORD}|{TRIALS}|[0-9a-f]{{16}}\.parquet)")


@dataclass(frozen=True)
class ModelFiles:
    """Small enough to go to every worker."""

    case: Case
    version: str

    def name(self, ending: str) -> str:
        return f"{MODEL}/{self.version}.{ending}"

    def scores_name(self, shard: str) -> str:
        return self.name(f"{shard}.parquet")

    def read(self, ending: str) -> bytes:
        return self.case.read(self.name(ending)).to_pybytes()

    def names(self) -> list[str]:
        return [name for name in _own_files(self.case) if name.startswith(self.name(""))]

    def write_scores(self, shard: str, scores: Mapping[str, np.ndarray]) -> None:
        rows = pa.array(list(scores.values()), pa.list_(pa.float32()))
        table = pa.table({"sha256": pa.array(list(scores), pa.string()), "scores": rows})
        with self.case.create(self.scores_name(shard)) as file:
            pq.write_table(table, file, write_page_checksum=True)

    def scores(self, shards: Iterable[str]) -> dict[str, np.ndarray]:
        """Log-probabilities by hash. A file that is missing or damaged holds none."""
        found: dict[str, np.ndarray] = {}
        for shard in shards:
            try:
                data = pa.BufferReader(self.case.read(self.scores_name(shard)))
                table = pq.ParquetFile(data, page_checksum_verification=True).read()
                found |= dict(
                    zip(table["sha256"].to_pylist(), table["scores"].to_numpy(), strict=True)
                )
            except (CgapError, OSError, KeyError, pa.ArrowException):
                continue
        return found

    def carry_scores(self, outdated: Iterable[Record], records: Iterable[Record]) -> None:
        """The network sees pixels, so its answers hold for photos that were measured again."""
        if earlier := self.scores(by_shard(outdated)):
            for shard, own in by_shard(records).items():
                if carried := {r.sha256: earlier[r.sha256] for r in own if r.sha256 in earlier}:
                    self.write_scores(shard, carried | self.scores([shard]))

    def delete_unused_scores(self, records: Sequence[Record]) -> None:
        endings = {WEIGHTS, RECORD, TRIALS, *(f"{record.shard}.parquet" for record in records)}
        for name in set(self.names()) - set(map(self.name, endings)):
            self.case.delete(name)

    def delete_older_models(self) -> None:
        for name in set(_own_files(self.case)) - set(self.names()):
            self.case.delete(name)


@dataclass(frozen=True)
class StoredModel:
    files: ModelFiles
    record: TrainingRecord

    @classmethod
    def write(cls, case: Case, weights: bytes, record: TrainingRecord) -> Self:
        description = record.to_bytes()
        files = ModelFiles(case, _version(weights, description))
        case.write(files.name(WEIGHTS), weights)
        case.write(files.name(RECORD), description)
        if record.trials:
            with csv_table(case, files.name(TRIALS), Trial._fields) as table:
                table.write(record.trials)
        return cls(files, record)

    @classmethod
    def of(cls, case: Case) -> Self | None:
        """The model that the manifest names, whether or not it still fits."""
        entry = case.manifest().get("model") if _own_files(case) and case.has(MANIFEST) else None
        if not entry:
            return None
        files = ModelFiles(case, entry["version"])
        if all(case.has(files.name(ending)) for ending in (WEIGHTS, RECORD)):
            description = files.read(RECORD)
            if _version(files.read(WEIGHTS), description) == files.version:
                return cls(files, TrainingRecord.from_bytes(description))
        raise CgapError(
            f"the network in {case.path(MODEL)} is damaged; run `cgap train` again, or "
            "delete that folder"
        )

    def fits(self, gallery: Gallery) -> bool:
        """Further references do no harm, but one that is gone or renamed may have been wrong."""
        same_cameras = tuple(self.record.cameras) == gallery.cameras
        return same_cameras and set(self.record.references) <= set(reference_pairs(gallery))


def reference_pairs(gallery: Gallery) -> list[tuple[str, str]]:
    return sorted((member.camera, member.sha256) for member in trusted_references(gallery))


def by_shard(records: Iterable[Record]) -> dict[str, Rows[Record]]:
    """The records that could be measured."""
    shards: dict[str, Rows[Record]] = defaultdict(lambda: Rows(Record._make))
    for record in records:
        if not record.failure:
            shards[record.shard].append(record)
    return dict(shards)


def _own_files(case: Case) -> list[str]:
    return [f"{MODEL}/{name}" for name in case.names(MODEL) if OWN_FILE.fullmatch(name)]


def _version(weights: bytes, description: bytes) -> str:
    return hashlib.sha256(weights + description).hexdigest()[:16]
