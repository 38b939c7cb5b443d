"""List the pool, and read its files."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from os import fspath

from cgap.errors import CgapError, Unreadable
from cgap.reading.decoding import SIGNATURE_BYTES, check_readable
from cgap.residuals.photo import Photo, measure, measure_stream
from cgap_jobs.case.folder import Location
from cgap_jobs.case.measured import is_concealed, read_concealed
from cgap_jobs.execution.isolation import Stopped, isolated
from cgap_jobs.execution.threads import map_ahead
from cgap_jobs.storage import FileInfo, location_exists, store_for
from cgap_jobs.storage.archives import expand, open_file

FILES_AHEAD = 4
LARGEST_AHEAD_BYTES = 1 << 25
SLOWEST_BYTES_PER_SECOND = 500_000


class Unfinished(Photo):
    """Its decoder crashed or hung. The machine may have been at fault, so this is never kept."""


def list_files(
    locations: Iterable[Location], *, skip: str = "", confined: bool = False
) -> list[FileInfo]:
    """Every file once, sorted by path; an archive stands for its files.

    `skip` is an output folder that may lie inside. If `confined`, no link leads out of a folder.
    """
    files = {}
    for location in sorted(fspath(location) for location in locations):
        store = store_for(location)
        root = store.absolute(location)
        if not location_exists(root):
            raise CgapError(f"no such file or folder: {location}")
        for found in store.walk(root, skip=skip, confined=confined):
            files.update({file.path: file for file in expand(found, named=found.path == root)})
    return sorted(files.values())


def measure_file(file: FileInfo, *, reference: bool = False) -> Photo:
    return measure_loaded(file.path, load_file(file, reference=reference), reference=reference)


def measure_files(files: Sequence[FileInfo]) -> Iterator[Photo]:
    """The next files are read while one is decoded."""
    early = map_ahead(_load_if_small, files, threads=FILES_AHEAD)
    for file, loaded in zip(files, early, strict=True):
        yield measure_loaded(file.path, loaded or load_file(file))


def load_file(file: FileInfo, *, reference: bool = False) -> bytes | Photo:
    """The bytes of a picture, or the finished record of a file that needs no decoder."""
    problem = file.problem
    if not problem:
        try:
            with open_file(file.path) as stream:
                head = stream.read(SIGNATURE_BYTES)
                stream.seek(0)
                try:
                    check_readable(head, file.size)
                except Unreadable:
                    if not (reference and is_concealed(head)):
                        return measure_stream(stream, file.size, file.path)
                return stream.read()
        except OSError as error:
            problem = f"cannot be opened: {error.strerror or error}"
    return Photo(file.path, "", failure="unreadable", reason=problem)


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
        sha256 = hashlib.sha256(loaded).hexdigest()
        return Unfinished(path, sha256, failure="unreadable", reason=f"the decoder {ending}")


def decoding_seconds(size: int) -> float:
    setting = os.environ.get("CGAP_DECODE_SECONDS", "60")
    if not (setting.isdecimal() and 0 < int(setting) <= 86_400):
        raise CgapError(f"CGAP_DECODE_SECONDS must be a whole number from 1 to 86400: {setting}")
    return int(setting) + size // SLOWEST_BYTES_PER_SECOND


def _load_if_small(file: FileInfo) -> bytes | Photo | None:
    return load_file(file) if file.size <= LARGEST_AHEAD_BYTES else None
