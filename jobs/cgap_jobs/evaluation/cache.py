"""Features and scored draws, each in a file named for everything that it depends on."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from cgap.errors import CgapError
from cgap.evaluation.degradation import Degradation
from cgap.evaluation.features import Arrays, Feature
from cgap.evaluation.registry import make_method
from cgap_jobs.case.derived import RELEASE
from cgap_jobs.case.folder import LOCK, Case
from cgap_jobs.storage import FileInfo

MARKER = "cgap-evaluation"
FEATURES, DRAWS = "cache/features", "cache/draws"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps([RELEASE, *parts], sort_keys=True).encode()).hexdigest()[:32]


def feature_folder(feature: Feature, degradation: Degradation) -> str:
    return f"{FEATURES}/{feature.kind}/{digest(feature.side, degradation.changed())[:12]}"


def feature_file(file: FileInfo) -> str:
    return f"{digest(file)}.npz"


@dataclass(frozen=True)
class Cache:
    folder: Case

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder for one run, making it if it is new."""
        folder = self.folder
        others = [n for n in folder.names("") if n != LOCK and not n.startswith((".", MARKER))]
        if folder.store.is_file(folder.location) or (others and not folder.has(MARKER)):
            raise CgapError(
                f"{folder.location} exists and holds no evaluation; name a new or empty folder"
            )
        with folder.store.lock(folder.path(LOCK)):
            folder.write(MARKER, b"This folder is written by `cgap evaluate`.\n")
            yield

    def save(self, name: str, arrays: Arrays) -> None:
        stored = io.BytesIO()
        np.savez(stored, allow_pickle=False, **arrays)
        self.folder.write(name, stored.getvalue())

    def load(self, name: str) -> Arrays:
        try:
            return dict(np.load(io.BytesIO(self.folder.read(name))))
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            self.folder.delete(name)
            raise CgapError(f"{self.folder.path(name)} was damaged; run again") from error

    def forget(self, method: str) -> None:
        """Delete a method's draws and the features that it reads."""
        features = (make_method(method).features(reference=role) for role in (True, False))
        kinds = {feature.kind for needed in features for feature in needed}
        store = self.folder.store
        for name in (f"{DRAWS}/{method}", *(f"{FEATURES}/{kind}" for kind in kinds)):
            if store.is_folder(self.folder.path(name)):
                for file in list(store.walk(self.folder.path(name))):
                    store.delete(file.path)
