"""List a labelled set of photos."""

import csv
import io
import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from os import fspath
from pathlib import PurePosixPath
from typing import Self

from cgap.errors import CgapError
from cgap.evaluation.draws import Sample
from cgap.reading.decoding import read_window
from cgap.text import printable
from cgap_jobs.case.folder import Location
from cgap_jobs.evaluation.cache import digest
from cgap_jobs.evaluation.naming import NAMINGS, is_shared_copy
from cgap_jobs.storage import FileInfo, store_for
from cgap_jobs.triaging.pool import list_files

MANIFEST = "manifest"
LAYOUTS = ("auto", MANIFEST, *NAMINGS)
SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".heic", ".heif", ".webp", ".avif", ".bmp"}


@dataclass(frozen=True)
class Dataset:
    location: str
    layout: str
    files: list[FileInfo]
    samples: list[Sample]
    ignored: int = 0  # files that are no photos, have no label, or are VISION's shared copies

    @cached_property
    def identity(self) -> str:
        return digest(self.files, self.samples)

    def with_models(self) -> Self:
        """Where the layout names no model, take it from a photo's EXIF data."""
        models = {sample.camera: sample.model for sample in self.samples if sample.model}
        for file, sample in zip(self.files, self.samples, strict=True):
            if not models.get(sample.camera):
                with suppress(CgapError):
                    models[sample.camera] = read_window(read_file(file), largest=128).exif_model
        for sample in self.samples:
            if not models.get(sample.camera):
                raise CgapError(
                    f"neither names nor EXIF data give the model of {sample.camera}; "
                    "use a manifest with a `model` column"
                )
        return replace(self, samples=[s._replace(model=models[s.camera]) for s in self.samples])

    def only(self, names: Collection[str] | None) -> Self:
        """The photos of these devices and models; all if none is named."""
        if not names:
            return self
        present = {name for sample in self.samples for name in (sample.camera, sample.model)}
        if missing := sorted(set(names) - present):
            raise CgapError(f"{self.location} has no photos of {', '.join(missing)}")
        rows = [r for r, s in enumerate(self.samples) if s.camera in names or s.model in names]
        return replace(
            self, files=[self.files[r] for r in rows], samples=[self.samples[r] for r in rows]
        )


def open_dataset(location: Location, *, layout: str = "auto", skip: str = "") -> Dataset:
    """`skip` is an output folder that may lie inside the set."""
    if layout not in LAYOUTS:
        raise CgapError(f"unknown layout {layout!r}; choose from {', '.join(LAYOUTS)}")
    store = store_for(fspath(location))
    root = store.absolute(fspath(location))
    manifest = root if store.is_file(root) else f"{root}/manifest.csv"
    if layout == MANIFEST or (layout == "auto" and store.is_file(manifest)):
        listed = dict(_manifest_rows(manifest))
        return Dataset(root, MANIFEST, list(listed), list(listed.values()))

    files = list_files([root], skip=skip)
    paths = {file: PurePosixPath(printable(file.path[len(root) :]).lstrip("/")) for file in files}
    photos = {file: path for file, path in paths.items() if _is_photo(path)}
    for name in NAMINGS if layout == "auto" else [layout]:
        named = {file: sample for file, path in photos.items() if (sample := NAMINGS[name](path))}
        if len(named) > (len(photos) / 2 if layout == "auto" else 0):
            kept = {f: s for f, s in named.items() if not (name == "vision" and is_shared_copy(s))}
            return Dataset(root, name, list(kept), list(kept.values()), len(files) - len(kept))
    raise CgapError(
        f"{root} is no labelled set: it needs a subfolder of photos for each camera, a "
        "manifest.csv, or the file names of Dresden, VISION or SOCRatES"
    )


def read_file(file: FileInfo) -> bytes:
    if file.problem:
        raise CgapError(f"cannot read {file.path}: {file.problem}")
    try:
        with store_for(file.path).open(file.path) as stream:
            return stream.read()
    except OSError as error:
        raise CgapError(f"cannot read {file.path}: {error.strerror or error}") from error


def read_text(location: str) -> str:
    if not store_for(location).is_file(location):
        raise CgapError(f"no such file: {location}")
    try:
        return read_file(FileInfo(location, 0, "")).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CgapError(f"{location} is not UTF-8 text") from error


def _is_photo(path: PurePosixPath) -> bool:
    is_hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
    return path.suffix.lower() in SUFFIXES and not is_hidden


def _manifest_rows(location: str) -> Iterator[tuple[FileInfo, Sample]]:
    reader = csv.DictReader(io.StringIO(read_text(location), newline=""), restval="")
    try:
        rows = [(reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise CgapError(f"{location} is not a CSV: {error}") from error
    if not rows:
        raise CgapError(f"{location} names no photos")
    seen = set()
    for line, row in rows:
        where = f"{location}, line {line}"
        name, camera = row.get("file") or row.get("path"), row.get("camera", "").strip()
        if not name or not camera:
            raise CgapError(f"{where}: the columns `file` (or `path`) and `camera` need values")
        path = name if "://" in name else posixpath.join(posixpath.dirname(location), name)
        if not store_for(path).is_file(path):
            raise CgapError(f"{where}: no such file: {name}")
        (file,) = list_files([path])
        if file in seen:
            raise CgapError(f"{where}: {name} is listed twice")
        seen.add(file)
        yield file, Sample(camera, row.get("model", "").strip(), row.get("scene", "").strip())
