"""List the pool, and read one file of it."""

from collections.abc import Iterable
from os import fspath

from cgap.errors import CgapError
from cgap.residuals.photo import Photo, measure_stream
from cgap_jobs.case.folder import Location
from cgap_jobs.storage import FileInfo, store_for


def list_files(locations: Iterable[Location], *, skip: str = "") -> list[FileInfo]:
    """Every file once, sorted by path. `skip` is a case that may lie inside the pool."""
    files = {}
    for location in (fspath(location) for location in locations):
        store = store_for(location)
        root = store.absolute(location)
        if not (store.is_file(root) or store.is_folder(root)):
            raise CgapError(f"no such file or folder: {location}")
        files.update({file.path: file for file in store.walk(root, skip=skip)})
    return sorted(files.values())


def measure_file(file: FileInfo, *, reference: bool = False) -> Photo:
    problem = file.problem
    if not problem:
        try:
            with store_for(file.path).open(file.path) as stream:
                return measure_stream(stream, file.size, file.path, reference=reference)
        except OSError as error:
            problem = f"cannot be opened: {error.strerror or error}"
    return Photo(file.path, "", failure="unreadable", reason=problem)
