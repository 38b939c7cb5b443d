"""The index: one stored record for each pool file, in shards.

A shard is `NAME.codes`, the codes and traces end to end, and `NAME.json`, which lists them. The
listing is written last, so a shard either counts whole or not at all.
"""

import secrets
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cgap.errors import CgapError
from cgap.residuals.code import Code
from cgap.residuals.photo import Photo
from cgap_jobs.case.folder import Case
from cgap_jobs.storage import FileInfo

INDEX = "index"


class Record(NamedTuple):
    path: str
    size: int
    version: str  # empty where reading failed, so that the next run tries again
    sha256: str
    width: int
    height: int
    failure: str
    reason: str
    exif_model: str
    shard: str
    offset: int
    code_bytes: int
    length: int
    checksum: int


class DamagedShard(CgapError):
    """Its only argument is the shard's name."""

    def __str__(self) -> str:
        return (
            f"shard {self.args[0]} of the index is damaged; run `cgap triage` again to rebuild it"
        )


def write_shard(case: Case, measured: Iterable[tuple[FileInfo, Photo]]) -> list[Record]:
    shard, records, offset = secrets.token_hex(8), [], 0
    with case.create(f"{INDEX}/{shard}.codes") as codes:
        for file, photo in measured:
            code = photo.code.to_bytes() if photo.code else b""
            blob = code + (b"" if photo.traces is None else photo.traces.tobytes())
            codes.write(blob)
            source = file.path, file.size, file.version if photo.sha256 else "", photo.sha256
            facts = photo.width, photo.height, photo.failure, photo.reason, photo.exif_model
            place = shard, offset, len(code), len(blob), zlib.crc32(blob)
            records.append(Record._make((*source, *facts, *place)))
            offset += len(blob)
    listing = {"records": records, "checksum": _listing_checksum(records)}
    case.write_json(f"{INDEX}/{shard}.json", listing, indent=None)
    return records


def stored_records(case: Case) -> Iterator[Record]:
    """Every record of every shard whose listing is intact."""
    for name in case.names(INDEX):
        if name.endswith(".json"):
            try:
                listing = case.read_json(f"{INDEX}/{name}")
                records = [Record(*fields) for fields in listing["records"]]
                if listing["checksum"] == _listing_checksum(records):
                    yield from records
            except (CgapError, KeyError, TypeError):
                continue


def load_photos(case: Case, records: Sequence[Record]) -> Iterator[Photo]:
    """Raises `DamagedShard`."""
    for shard, run in groupby(records, key=lambda record: record.shard):
        wanted = list(run)
        start = min(record.offset for record in wanted)
        end = max(record.offset + record.length for record in wanted)
        try:
            blobs = memoryview(
                case.store.read(case.path(f"{INDEX}/{shard}.codes"), start, end - start)
            )
        except FileNotFoundError as error:
            raise DamagedShard(shard) from error
        for record in wanted:
            # A copy, so that one photo kept by the grouping does not hold on to its whole shard.
            yield _photo(record, bytes(blobs[record.offset - start :][: record.length]))


def delete_shard(case: Case, shard: str) -> None:
    case.delete(f"{INDEX}/{shard}.json")
    case.delete(f"{INDEX}/{shard}.codes")


def delete_unused_shards(case: Case, records: Iterable[Record]) -> None:
    stored = {name.partition(".")[0] for name in case.names(INDEX)}
    for shard in stored - {record.shard for record in records}:
        delete_shard(case, shard)


def _listing_checksum(records: Sequence[Record]) -> int:
    return zlib.crc32(ascii([tuple(record) for record in records]).encode())


def _photo(record: Record, blob: bytes) -> Photo:
    if zlib.crc32(blob) != record.checksum:
        raise DamagedShard(record.shard)
    return Photo(
        record.path,
        record.sha256,
        record.width,
        record.height,
        Code.from_bytes(memoryview(blob)[: record.code_bytes]) if blob else None,
        np.frombuffer(blob, "<f2", offset=record.code_bytes) if blob else None,
        record.failure,
        record.reason,
        record.exif_model,
    )
