"""Bring the index up to date with the pool, and keep the records of files that are out of reach."""

from bisect import bisect_left
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing

from cgap.errors import CgapError
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import Record, delete_shard
from cgap_jobs.execution.runner import Runner
from cgap_jobs.storage import FileInfo
from cgap_jobs.storage.archives import SEPARATOR
from cgap_jobs.storage.interface import S3_SCHEME
from cgap_jobs.triaging.extraction import extract


class PoolIndex:
    """`paths` are the rows of the results. Of those, `absent` could not be read in this run.

    Every path gets one of the `records`, except an absent one that the present filter never
    measured or whose shard is lost. If `frozen`, a file that has changed counts as absent.
    """

    def __init__(
        self,
        case: Case,
        files: Mapping[str, FileInfo],
        stored: Sequence[Record],
        earlier_hashes: Mapping[str, str],
        *,
        frozen: bool = False,
    ) -> None:
        self._case, self._files, self._hashes = case, files, earlier_hashes
        self._frozen, listed = frozen, sorted(files)
        # A folder or a container that once had a row of its own has none once it opens.
        self.absent = {
            path
            for path, sha256 in earlier_hashes.items()
            if path not in files
            and not _holds_any(path + SEPARATOR, listed)
            and (sha256 or not _holds_any(f"{path}/", listed))
        }
        self.paths = sorted([*listed, *self.absent])
        self._earlier = {
            record.path: record
            for record in sorted(stored, key=lambda record: record.is_current)
            if earlier_hashes.get(record.path) == record.sha256
        }
        self.records = {
            r.path: r
            for r in stored
            if r.is_current and r.version and files.get(r.path) == (r.path, r.size, r.version, "")
        }
        self.records = {path: r for path, r in self.records.items() if not self._is_barred(r)}
        self._shards_before = {record.shard for record in stored}
        self._refused: dict[str, str] = {}
        self.files_read = 0
        for path in self.absent:
            self._fall_back(path)

    @property
    def unread(self) -> list[FileInfo]:
        paths = (path for path in self.paths if path not in self.absent)
        return [self._files[path] for path in paths if path not in self.records]

    def arriving(
        self, runner: Runner, advance: Callable[[int], None]
    ) -> Generator[Record, None, None]:
        """The records in the order of `paths`, while the files that lack one are measured."""
        with closing(extract(self._case, self.unread, runner, advance)) as fresh:
            for path in self.paths:
                if path not in self.records and path not in self.absent:
                    self._admit(next(fresh))
                if path in self.records:
                    yield self.records[path]

    def drop(self, shard: str) -> bool:
        """Forget a damaged shard. False if it was written just now, so the storage is at fault."""
        if shard not in self._shards_before:
            return False
        delete_shard(self._case, shard)
        self.records = {path: one for path, one in self.records.items() if one.shard != shard}
        self._earlier = {path: one for path, one in self._earlier.items() if one.shard != shard}
        return True

    def in_order(self) -> list[Record]:
        return [self.records[path] for path in self.paths if path in self.records]

    def outdated(self) -> list[Record]:
        """Another filter's records, which are all that the case has of some absent files."""
        paths = self.absent - self.records.keys()
        return [self._earlier[path] for path in paths if path in self._earlier]

    def check_access(self, named: Sequence[str]) -> None:
        """One refused object says something about that object; all of them, about the key."""
        objects = [path for path in named if path.startswith(S3_SCHEME)]
        if objects and all(path in self._refused for path in objects):
            raise CgapError(
                f"every object of the pool was refused; {objects[0]} {self._refused[objects[0]]}"
            )

    def _admit(self, record: Record) -> None:
        self.files_read += 1
        failed_to_open = not record.sha256 and not self._files[record.path].problem
        if failed_to_open:
            self._refused[record.path] = record.reason
        if (failed_to_open and self._hashes.get(record.path)) or self._is_barred(record):
            self.absent.add(record.path)
            self._fall_back(record.path)
        else:
            self.records[record.path] = record

    def _is_barred(self, record: Record) -> bool:
        return self._frozen and record.sha256 != self._hashes[record.path]

    def _fall_back(self, path: str) -> None:
        if path in self._earlier and self._earlier[path].is_current:
            self.records[path] = self._earlier[path]


def _holds_any(prefix: str, listed: Sequence[str]) -> bool:
    place = bisect_left(listed, prefix)
    return place < len(listed) and listed[place].startswith(prefix)
