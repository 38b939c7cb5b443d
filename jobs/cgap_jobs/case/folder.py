"""A case: where each of its files lies, and who may write to it."""

import hashlib
import json
import posixpath
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any, BinaryIO, Self

import pyarrow as pa

from cgap import defaults
from cgap.errors import CgapError
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.packing import unpack_gallery
from cgap_jobs.storage import Store, StoreError, store_for
from cgap_jobs.storage.interface import UNFINISHED

# Earlier formats open unchanged, and the first run that writes to one upgrades it.
FORMAT_VERSION = 3
FORMAT = "format.json"
MANIFEST = "manifest.json"
GALLERY = "fingerprints.arrow"
LOCK = "lock"
RUNS = "runs"
SHEETS = "sheets"
IMPORTS = "imports"
# Emptied by every run, so it has a name under which nobody keeps files of their own.
WORK = "work/.cgap-scratch"

Location = str | PathLike[str]


def has_current_filter(facts: dict[str, Any]) -> bool:
    """`facts` are a run's. Formats before 3 name no filter."""
    return facts.get("filter_version", 1) == defaults.FILTER_VERSION


@dataclass(frozen=True)
class Case:
    location: str

    @classmethod
    def at(cls, location: Location) -> Self:
        return cls(store_for(fspath(location)).absolute(fspath(location)))

    @classmethod
    def open(cls, location: Location) -> Self:
        """A case that a triage has finished."""
        case = cls.at(location)
        # A listing, as only that tells a missing bucket from a missing file.
        if FORMAT not in case.names(""):
            raise CgapError(f"{case.location} is not a case; make one with `cgap triage`")
        case._check_format()
        if not case.has(MANIFEST):
            raise CgapError(f"the triage of {case.location} did not finish; run it again")
        return case

    @property
    def store(self) -> Store:
        return store_for(self.location)

    def path(self, name: str) -> str:
        return f"{self.location}/{name}"

    def has(self, name: str) -> bool:
        return self.store.is_file(self.path(name))

    def names(self, folder: str) -> list[str]:
        return self.store.children(self.path(folder))

    def read(self, name: str, offset: int = 0, length: int | None = None) -> pa.Buffer:
        try:
            return self.store.read(self.path(name), offset, length)
        except OSError as error:
            raise CgapError(f"cannot read {self.path(name)}: {error.strerror or error}") from error

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name).to_pybytes())
        except ValueError as error:
            raise CgapError(f"{self.path(name)} is damaged: {error}") from error

    def create(self, name: str) -> AbstractContextManager[BinaryIO]:
        return self.store.create(self.path(name))

    def write(self, name: str, data: bytes | pa.Buffer) -> None:
        with self.create(name) as file:
            file.write(data)

    def write_json(self, name: str, value: Any, *, indent: int | None = 2) -> None:
        self.write(name, json.dumps(value, indent=indent).encode() + b"\n")

    def copy(self, source: str, name: str) -> None:
        """`source` is a location, inside the case or not."""
        with self.create(name) as file, store_for(source).open(source) as original:
            shutil.copyfileobj(original, file, 1 << 20)

    def delete(self, name: str) -> None:
        self.store.delete(self.path(name))

    def sha256(self, name: str) -> str:
        with self.store.open(self.path(name)) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]

    def manifest(self) -> dict[str, Any]:
        return self.read_json(MANIFEST)

    @property
    def is_current(self) -> bool:
        """Whether the present filter measured its photos."""
        return has_current_filter(self.manifest())

    def gallery(self, name: str = GALLERY) -> Gallery:
        if name == GALLERY and not self.is_current:
            raise CgapError(
                f"another version of cgap measured the photos of {self.location}; "
                "run `cgap triage` on it again"
            )
        return unpack_gallery(self.read(name))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the case for one run, making it if it is new."""
        names = self.names("")
        version = self._check_format() if FORMAT in names else None
        others = any(name != LOCK and not name.startswith((".", FORMAT)) for name in names)
        if not version and (others or self.store.is_file(self.location)):
            raise CgapError(f"{self.location} exists and is not a case; name a new or empty folder")
        with self.store.lock(self.path(LOCK)):
            if version != FORMAT_VERSION:
                self.write_json(FORMAT, {"cgap_case_format": FORMAT_VERSION})
            self._sweep()
            try:
                yield
            except BaseException:
                with suppress(StoreError):  # it would hide the first error
                    self._sweep()
                raise
            self._sweep()

    def _check_format(self) -> int:
        version = self.read_json(FORMAT).get("cgap_case_format")
        if version not in range(1, FORMAT_VERSION + 1):
            raise CgapError(
                f"{self.location} has case format {version}, and this cgap reads up to "
                f"{FORMAT_VERSION}; upgrade cgap"
            )
        return version

    def _sweep(self) -> None:
        """Remove cgap's scratch files, also those of a run that was killed."""
        for file in list(self.store.walk(self.location)):
            is_unfinished = UNFINISHED.fullmatch(posixpath.basename(file.path))
            if is_unfinished or file.path.startswith(self.path(f"{WORK}/")):
                self.store.delete(file.path)
