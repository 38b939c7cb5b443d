"""The index: one stored record for each pool file, in shards.

A shard is `NAME.codes`, the residuals and traces end to end, and `NAME.json`, which lists them. The
listing is written last, so a shard either counts whole or not at all.
"""

import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from posixpath import basename
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from cgap import defaults
from cgap.errors import CgapError
from cgap.residuals.photo import Photo
from cgap.residuals.residual import Residual
from cgap_jobs.case.folder import Case
from cgap_jobs.rows import Rows
from cgap_jobs.storage import FileInfo
from cgap_jobs.threads import map_ahead

INDEX = "index"
OWN_FILE = re.compile(r"([0-9a-f]{16})\.(json|codes)")
LISTINGS_AT_ONCE = 8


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
    residual_bytes: int
    length: int
    checksum: int
    note: str = ""
    filter_version: int = 1  # shards before case format 3 name none
    exif_time: str = ""
    exif_zoom: float = 1.0

    @property
    def is_current(self) -> bool:
        return self.filter_version == defaults.FILTER_VERSION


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
            residual = photo.residual.to_bytes() if photo.residual else b""
            blob = residual + (b"" if photo.traces is None else photo.traces.tobytes())
            codes.write(blob)
            source = file.path, file.size, file.version if photo.sha256 else "", photo.sha256
            facts = photo.width, photo.height, photo.failure, photo.reason, photo.exif_model
            place = shard, offset, len(residual), len(blob), crc32(blob)
            later = photo.note, defaults.FILTER_VERSION, photo.exif_time, photo.exif_zoom
            records.append(Record._make((*source, *facts, *place, *later)))
            offset += len(blob)
    _write_listing(case, shard, records)
    return records


def stored_records(case: Case) -> Iterator[Record]:
    """Those that the present filter measured."""
    return (record for record in every_record(case) if record.is_current)


def every_record(case: Case) -> Iterator[Record]:
    """Every record of every shard whose listing is intact and whose codes are all there."""
    sizes = {file.path: file.size for file in case.store.walk(case.path(INDEX))}
    listings = sorted(p for p in sizes if p.endswith(".json") and OWN_FILE.fullmatch(basename(p)))
    for records in map_ahead(partial(_read_listing, case), listings, threads=LISTINGS_AT_ONCE):
        if records and sizes.get(_codes(case, records[0].shard)) == sum(r.length for r in records):
            yield from records


def move_records(case: Case, stored: Rows[Record], moves: Mapping[str, str]) -> Rows[Record]:
    """Give files their new paths. `stored` is `every_record`."""
    if not moves:
        return stored
    moved = Rows(Record._make)
    for before in _runs(stored):
        records = [r._replace(path=moves.get(r.path, r.path)) for r in before]
        if records != before:
            _write_listing(case, records[0].shard, records)
        moved.extend(records)
    return moved


def check_shard(case: Case, records: Sequence[Record]) -> None:
    """The checksums of one shard's records, whatever their version. Raises `DamagedShard`."""
    _load_run(case, list(records), uncached=False)


def load_photos(
    case: Case, records: Sequence[Record], *, uncached: bool = False
) -> Iterator[Photo]:
    """Raises `DamagedShard`."""
    runs = list(_runs(records))
    if not all(record.is_current for run in runs for record in run):
        raise CgapError("another version of cgap measured these photos; run `cgap triage` again")
    loaded = map_ahead(partial(_load_run, case, uncached=uncached), runs, threads=1)
    for run, blobs in zip(runs, loaded, strict=True):
        # Copies, so that one photo kept by the clustering does not hold on to its whole shard.
        yield from map(_photo, run, map(bytes, blobs))


def exceeds_memory(records: Iterable[Record]) -> bool:
    """Such an index leaves the file cache before it is read again, so filling that is waste."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return sum(record.length for record in records) > memory


def delete_shard(case: Case, shard: str) -> None:
    case.delete(f"{INDEX}/{shard}.json")
    case.delete(f"{INDEX}/{shard}.codes")


def delete_unused_shards(case: Case, records: Iterable[Record]) -> None:
    stored = {own[1] for own in map(OWN_FILE.fullmatch, case.names(INDEX)) if own}
    for shard in stored - {record.shard for record in records}:
        delete_shard(case, shard)


def _codes(case: Case, shard: str) -> str:
    return case.path(f"{INDEX}/{shard}.codes")


def _write_listing(case: Case, shard: str, records: Sequence[Record]) -> None:
    listing = {"records": records, "checksum": _listing_checksum(records)}
    case.write_json(f"{INDEX}/{shard}.json", listing, indent=None)


def _read_listing(case: Case, path: str) -> list[Record]:
    try:
        listing = json.loads(case.store.read(path).to_pybytes())
        records = [Record(*fields) for fields in listing["records"]]
        return records if listing["checksum"] == _listing_checksum(listing["records"]) else []
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _runs(records: Sequence[Record]) -> Iterator[list[Record]]:
    return (list(run) for _, run in groupby(records, key=attrgetter("shard")))


def _load_run(case: Case, records: Sequence[Record], uncached: bool) -> list[memoryview]:
    """Records of one shard."""
    shard, start = records[0].shard, min(record.offset for record in records)
    end = max(record.offset + record.length for record in records)
    try:
        span = memoryview(
            case.store.read(_codes(case, shard), start, end - start, uncached=uncached)
        )
    except PermissionError as error:
        raise CgapError(f"cannot read {_codes(case, shard)}: {error.strerror}") from error
    except OSError as error:
        raise DamagedShard(shard) from error
    blobs = [span[record.offset - start :][: record.length] for record in records]
    if any(crc32(blob) != record.checksum for blob, record in zip(blobs, records, strict=True)):
        raise DamagedShard(shard)
    return blobs


def _listing_checksum(records: Sequence[Sequence[object]]) -> int:
    return crc32(ascii([tuple(record) for record in records]).encode())


def _photo(record: Record, blob: bytes) -> Photo:
    return Photo(
        record.path,
        record.sha256,
        record.width,
        record.height,
        Residual.from_bytes(memoryview(blob)[: record.residual_bytes]) if blob else None,
        np.frombuffer(blob, "<f2", offset=record.residual_bytes) if blob else None,
        record.failure,
        record.reason,
        record.exif_model,
        note=record.note,
        exif_time=record.exif_time,
        exif_zoom=record.exif_zoom,
    )
