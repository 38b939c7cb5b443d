"""Bring the index up to date with the pool, and keep the records of files that are out of reach."""

from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from cgap.errors import CgapError
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import Record, delete_shard
from cgap_jobs.execution.runner import Runner
from cgap_jobs.rows import Rows, Selection
from cgap_jobs.storage import FileInfo
from cgap_jobs.storage.archives import SEPARATOR
from cgap_jobs.storage.interface import S3_SCHEME
from cgap_jobs.triaging.extraction import extract

NOWHERE = -1


class PoolFile(NamedTuple):
    path: str
    sha256_before: str | None  # in the last run, if it had a row
    record: Record | None
    is_absent: bool  # it could not be read in this run


class PoolIndex:
    """A `PoolFile` for each row of the results. It holds no object per file, as pools are large.

    Every file gets a record, except an absent one that the present filter never measured or
    whose shard is lost. If `frozen`, a file that has changed counts as absent.
    """

    def __init__(
        self,
        case: Case,
        files: Sequence[FileInfo],
        stored: Rows[Record],
        earlier: Sequence[tuple[str, str]],
        *,
        frozen: bool = False,
    ) -> None:
        """`files` are sorted, `earlier` are paths and hashes, and new records join `stored`."""
        self._case, self._frozen = case, frozen
        self._files, self._records, self._earlier = files, stored, earlier
        listed = [file.path for file in files]
        gone = {path for path, sha256 in earlier if _is_gone(path, sha256, listed)}
        rows = {path: row for row, path in enumerate(sorted([*listed, *gone]))}
        # For each row, its place in `files` and in `earlier`, and two in `stored`: that of its
        # record, and that of the record behind its last finding.
        self._file, self._before, self._record, self._last = np.full((4, len(rows)), NOWHERE)
        self._is_absent, self._has_failed = np.zeros((2, len(rows)), bool)
        self._is_absent[[rows[path] for path in gone]] = True
        self._file[~self._is_absent] = np.arange(len(files))
        for place, (path, _) in enumerate(earlier):
            if path in rows:
                self._before[rows[path]] = place
        self._shards_before: set[str] = set()
        for place, record in enumerate(stored):
            self._shards_before.add(record.shard)
            if record.path in rows:
                self._consider(rows[record.path], place, record)
        for row in _where(self._is_absent):
            self._fall_back(row)
        self._refused = Rows[tuple[str, str]](tuple)
        self.files_read = 0

    def __len__(self) -> int:
        return len(self._file)

    def __iter__(self) -> Iterator[PoolFile]:
        for row, place in enumerate(self._record):
            record = None if place == NOWHERE else self._records[place]
            path = record.path if record else self._path(row)
            yield PoolFile(path, self._hash_before(row), record, bool(self._is_absent[row]))

    @property
    def absent(self) -> set[str]:
        return set(map(self._path, _where(self._is_absent)))

    @property
    def unread(self) -> Sequence[FileInfo]:
        return Selection(self._files, self._file[self._is_unread])

    @property
    def lacks_only_failures(self) -> bool:
        """Whether all that is left to read has been tried before, in vain."""
        return bool(self._has_failed[self._is_unread].all())

    @property
    def records(self) -> Sequence[Record]:
        """Those that it has so far, in the order of the rows."""
        return Selection(self._records, self._record[self._record != NOWHERE])

    @property
    def kept(self) -> Sequence[Record]:
        """Also another filter's records, which are all that the case has of some absent files."""
        places = np.where(self._is_absent & (self._record == NOWHERE), self._last, self._record)
        return Selection(self._records, places[places != NOWHERE])

    def arriving(
        self, runner: Runner, advance: Callable[[int], None]
    ) -> Generator[Record, None, None]:
        """The records in the order of the rows, while the files that lack one are measured."""
        with closing(extract(self._case, self.unread, runner, advance)) as fresh:
            for row, is_unread in enumerate(self._is_unread):
                if is_unread:
                    self._admit(row, next(fresh))
                if self._record[row] != NOWHERE:
                    yield self._records[self._record[row]]

    def complete(self, runner: Runner, advance: Callable[[int], None]) -> None:
        """Measure the files that lack a record."""
        with closing(extract(self._case, self.unread, runner, advance)) as fresh:
            for row in _where(self._is_unread):
                self._admit(row, next(fresh))

    def drop(self, shard: str) -> bool:
        """Forget a damaged shard. False if it was written just now, so the storage is at fault."""
        if shard not in self._shards_before:
            return False
        delete_shard(self._case, shard)
        lost = [place for place, record in enumerate(self._records) if record.shard == shard]
        for places in (self._record, self._last):
            places[np.isin(places, lost)] = NOWHERE
        return True

    def check_access(self, named: Sequence[FileInfo]) -> None:
        """One refused object says something about that object; all of them, about the key."""
        refused, objects = (
            dict(self._refused),
            (f.path for f in named if f.path.startswith(S3_SCHEME)),
        )
        first = next(objects, "") if refused else ""
        if first in refused and all(path in refused for path in objects):
            raise CgapError(f"every object of the pool was refused; {first} {refused[first]}")

    @property
    def _is_unread(self) -> np.ndarray:
        return (self._record == NOWHERE) & ~self._is_absent

    def _path(self, row: int) -> str:
        if self._file[row] == NOWHERE:
            return self._earlier[self._before[row]][0]
        return self._files[self._file[row]].path

    def _hash_before(self, row: int) -> str | None:
        return None if self._before[row] == NOWHERE else self._earlier[self._before[row]][1]

    def _consider(self, row: int, place: int, record: Record) -> None:
        """A stored record of this row's path, which may be of another version of the file."""
        is_preferred = record.is_current or not self._has_current_last(row)
        if is_preferred and record.sha256 == self._hash_before(row):
            self._last[row] = place
        self._has_failed[row] |= bool(record.failure)
        is_usable = record.is_current and record.version and not self._is_barred(row, record)
        file = None if self._is_absent[row] else self._files[self._file[row]]
        if is_usable and file == (record.path, record.size, record.version, ""):
            self._record[row] = place

    def _admit(self, row: int, record: Record) -> None:
        self.files_read += 1
        failed_to_open = not record.sha256 and not self._files[self._file[row]].problem
        if failed_to_open:
            self._refused.append((record.path, record.reason))
        if (failed_to_open and self._hash_before(row)) or self._is_barred(row, record):
            self._is_absent[row] = True
            self._fall_back(row)
        else:
            self._record[row] = len(self._records)
            self._records.append(record)

    def _is_barred(self, row: int, record: Record) -> bool:
        return self._frozen and record.sha256 != self._hash_before(row)

    def _has_current_last(self, row: int) -> bool:
        return self._last[row] != NOWHERE and self._records[self._last[row]].is_current

    def _fall_back(self, row: int) -> None:
        if self._has_current_last(row):
            self._record[row] = self._last[row]


def _where(flags: np.ndarray) -> Iterator[int]:
    return map(int, np.flatnonzero(flags))


def _is_gone(path: str, sha256: str, listed: Sequence[str]) -> bool:
    """A folder or a container that once had a row of its own has none once it opens."""
    starts = [path + SEPARATOR] if sha256 else [path + SEPARATOR, f"{path}/"]
    return _first_from(path, listed) != path and not any(
        _first_from(start, listed).startswith(start) for start in starts
    )


def _first_from(text: str, listed: Sequence[str]) -> str:
    place = bisect_left(listed, text)
    return listed[place] if place < len(listed) else ""
