"""Find the reference photos: one subfolder per camera, or a CSV of `path,camera`."""

import csv
import io
import posixpath
import unicodedata
from collections.abc import Iterator
from itertools import chain
from os import fsdecode, fspath

import charset_normalizer

from cgap.errors import CgapError, Unreadable
from cgap.reading.decoding import SIGNATURE_BYTES, check_readable
from cgap.text import printable
from cgap_jobs.case.folder import Location
from cgap_jobs.storage import FileInfo, store_for
from cgap_jobs.storage.archives import expand

DESKTOP_LITTER = ("thumbs.db", "desktop.ini", "__macosx")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = ",;\t|"
MAX_CSV_BYTES = 64 << 20

Labelled = tuple[str, FileInfo]


def list_references(known: Location) -> list[Labelled]:
    """(camera, file) pairs, sorted."""
    store = store_for(fspath(known))
    root = store.absolute(fspath(known))
    if store.is_folder(root):
        found = list(_from_folder(root))
    elif store.is_file(root):
        found = list(_from_csv(root))
    else:
        raise CgapError(f"no such file or folder: {fspath(known)}")
    if not found:
        raise CgapError(
            f"{root} names no reference photos; it needs a subfolder for each camera, "
            "or rows of path,camera"
        )
    return sorted({(_camera_name(name), file) for name, file in found})


def _camera_name(text: str) -> str:
    """Spellings that look the same are one camera."""
    visible = (c if unicodedata.category(c) != "Cc" else " " for c in printable(text))
    return unicodedata.normalize("NFC", " ".join("".join(visible).split()))


def _from_folder(root: str) -> Iterator[Labelled]:
    store = store_for(root)
    for name in store.children(root):
        path = f"{root}/{name}"
        if _is_litter(name):
            continue
        if store.is_folder(path):
            files = list(_references_in(path))
            for file in files or [FileInfo(path, 0, "", "the folder is empty")]:
                yield name, file
        elif _is_picture(path):
            raise CgapError(f"{path} belongs to no camera; move it into a camera's subfolder")


def _references_in(folder: str) -> Iterator[FileInfo]:
    for found in store_for(folder).walk(folder):
        if not _is_litter(posixpath.basename(found.path)):
            yield from (f for f in expand(found) if not _is_litter(posixpath.basename(f.path)))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in DESKTOP_LITTER


def _is_picture(path: str) -> bool:
    try:
        with store_for(path).open(path) as file:
            return bool(check_readable(file.read(SIGNATURE_BYTES), 1))
    except (Unreadable, OSError):
        return False


def _from_csv(location: str) -> Iterator[Labelled]:
    for line, path, camera in _rows(location):
        if not path or not camera:
            raise CgapError(f"{location}, line {line}: the {'camera' if path else 'path'} is empty")
        found = _resolve(path, posixpath.dirname(location))
        if not found:
            raise CgapError(
                f"{location}, line {line}: no such file: {path} "
                "(a relative path starts from the CSV's folder)"
            )
        for file in chain.from_iterable(map(expand, store_for(found).walk(found))):
            yield camera, file


def _resolve(path: str, folder: str) -> str | None:
    # Windows writes backslashes, and macOS stores accents decomposed.
    for spelling in (path, path.replace("\\", "/")):
        for form in (spelling, *(unicodedata.normalize(f, spelling) for f in ("NFC", "NFD"))):
            # Names on disk are UTF-8 also where the locale is not.
            whole = form if "://" in form else posixpath.join(folder, fsdecode(form.encode()))
            if store_for(whole).is_file(whole):
                return store_for(whole).absolute(whole)
    return None


def _rows(location: str) -> Iterator[tuple[int, str, str]]:
    """(line, path, camera) below the header, which may follow a title and name other columns."""
    with store_for(location).open(location) as file:
        data = file.read(MAX_CSV_BYTES + 1)
    if len(data) > MAX_CSV_BYTES:
        raise CgapError(f"{location} is larger than the limit for a CSV, {MAX_CSV_BYTES:,} bytes")
    text = str(
        charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1).best() or ""
    )
    for delimiter in DELIMITERS:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        headers = ([cell.lower() for cell in row] for _, row in rows)
        header = next((row for row in headers if {"path", "camera"} <= set(row)), None)
        if header:
            places = header.index("path"), header.index("camera")
            below = [[cell.lower() for cell in row] == header for _, row in rows].index(True) + 1
            for line, row in rows[below:]:
                if any(row) and [cell.lower() for cell in row] != header:
                    path, camera = (row[place] if place < len(row) else "" for place in places)
                    yield line, path, camera
            return
    raise CgapError(f"{location} is not a CSV with a header row that names `path` and `camera`")
