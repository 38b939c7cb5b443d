"""List the pool, and read its files."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from os import fspath
from typing import BinaryIO

from cgap.errors import CgapError, Unreadable
from cgap.reading.decoding import check_readable
from cgap.reading.formats import is_clip
from cgap.reading.time_limit import decoding_seconds
from cgap.residuals.photo import Photo, failed, measure, measure_clip
from cgap_jobs.case.folder import Location
from cgap_jobs.case.measured import is_concealed, read_concealed
from cgap_jobs.execution.isolation import Stopped, isolated
from cgap_jobs.rows import in_path_order
from cgap_jobs.storage import FileInfo, location_exists, store_for
from cgap_jobs.storage.archives import expand, expand_bytes, is_taken_by_name, open_file
from cgap_jobs.storage.containers import HEAD_BYTES, container_kind
from cgap_jobs.storage.hashing import digests
from cgap_jobs.threads import map_ahead

FILES_AHEAD = 4
LARGEST_AHEAD_BYTES = 1 << 25
LONGEST_HELD_CLIP_BYTES = 1 << 26
# Its decoder may have to take it out of an archive, which is this much quicker than decoding.
UNPACKING_SPEEDUP = 20


class Unfinished(Photo):
    """Its decoder crashed or hung. The machine may have been at fault, so this is never kept."""


def list_files(
    locations: Iterable[Location], *, skip: str = "", confined: bool = False
) -> list[FileInfo]:
    """Every file once, sorted by path; a container stands for its files.

    `skip` is an output folder that may lie inside. If `confined`, no link leads out of a folder.
    """
    return list(in_path_order(FileInfo._make, walk_files(locations, skip=skip, confined=confined)))


def walk_files(
    locations: Iterable[Location], *, skip: str = "", confined: bool = False
) -> Iterator[FileInfo]:
    """Like `list_files`, but as they are found, so in any order and perhaps more than once."""
    for location in sorted(fspath(location) for location in locations):
        store = store_for(location)
        root = store.absolute(location)
        if not location_exists(root):
            raise CgapError(f"no such file or folder: {location}")
        for found in store.walk(root, skip=skip, confined=confined):
            yield from expand(found, named=found.path == root)


def measure_file(file: FileInfo, *, reference: bool = False) -> Photo:
    return measure_loaded(file.path, load_file(file, reference=reference), reference=reference)


def measure_files(files: Sequence[FileInfo]) -> Iterator[Photo]:
    """The next files are read while one is decoded."""
    early = map_ahead(_load_if_small, files, threads=FILES_AHEAD)
    for file, loaded in zip(files, early, strict=True):
        yield measure_loaded(file.path, loaded or load_file(file))


def measure_pictures(data: bytes, name: str) -> Iterator[tuple[Photo, bytes]]:
    """A record for each picture in a file of any kind; at least one, which may say why not.

    Each comes with the picture's own bytes, which are empty where no decoder was needed.
    """
    for file, open_entry in expand_bytes(data, name):
        loaded = _load(file, open_entry, reference=False)
        yield measure_loaded(file.path, loaded), b"" if isinstance(loaded, Photo) else loaded


def load_file(file: FileInfo, *, reference: bool = False) -> bytes | Photo:
    """The bytes of a picture, or the finished record of a file that needs no decoder.

    A long clip is measured where it lies, unless it is a reference, which the case copies.
    """
    if file.size > LONGEST_HELD_CLIP_BYTES and not (reference or file.problem):
        with suppress(OSError), open_file(file.path) as stream:
            if is_clip(stream.read(HEAD_BYTES)):
                stream.seek(0)
                return _measure_long_clip(file, *digests(file.path, ["sha256"], stream))
    return _load(file, partial(open_file, file.path), reference=reference)


def _load(file: FileInfo, open_it: Callable[[], BinaryIO], *, reference: bool) -> bytes | Photo:
    problem = file.problem
    # A container that was refused still has a hash.
    if file.size or not problem:
        try:
            with open_it() as stream:
                head = stream.read(HEAD_BYTES)
                stream.seek(0)
                refusal = problem or _refusal(file, head)
                if not refusal or (reference and is_concealed(head)):
                    return stream.read()
                (sha256,) = digests(file.path, ["sha256"], stream)
                return failed(file.path, sha256, Unreadable(refusal))
        except OSError as error:
            problem = problem or f"cannot be opened: {error.strerror or error}"
    return Photo(file.path, "", failure="unreadable", reason=problem)


def _refusal(file: FileInfo, head: bytes) -> str:
    try:
        check_readable(head, file.size)
    except Unreadable as error:
        if not container_kind(head):
            return str(error)
        if is_taken_by_name(file.path):
            return "a container under a picture's name; give it as a pool of its own to open it"
        return "a document or message that holds no picture"
    return ""


def measure_loaded(path: str, loaded: bytes | Photo, *, reference: bool = False) -> Photo:
    """A file that crashes or hangs its decoder gets a record that says so."""
    if isinstance(loaded, Photo):
        return loaded
    if reference and is_concealed(loaded):
        return read_concealed(loaded, path)
    try:
        step = partial(measure, loaded, path, reference=reference)
        return isolated(step, seconds=decoding_seconds(len(loaded)))
    except Stopped as ending:
        return _unfinished(path, hashlib.sha256(loaded).hexdigest(), ending)


def _measure_long_clip(file: FileInfo, sha256: str) -> Photo:
    seconds = decoding_seconds(file.size // UNPACKING_SPEEDUP)
    try:
        return isolated(partial(_measure_in_place, file.path, sha256), seconds=seconds)
    except Stopped as ending:
        return _unfinished(file.path, sha256, ending)


def _measure_in_place(path: str, sha256: str) -> Photo:
    with open_file(path) as stream:
        return measure_clip(stream, path, sha256)


def _unfinished(path: str, sha256: str, ending: Stopped) -> Photo:
    return Unfinished(path, sha256, failure="unreadable", reason=f"the decoder {ending}")


def _load_if_small(file: FileInfo) -> bytes | Photo | None:
    return load_file(file) if file.size <= LARGEST_AHEAD_BYTES else None
