"""The pools, references and imported fingerprints of a run: those named, and the case's own."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self

from cgap.errors import CgapError
from cgap_jobs.case.folder import IMPORTS, Case, Location
from cgap_jobs.case.runs import known_sources
from cgap_jobs.rows import Rows, in_path_order
from cgap_jobs.storage import FileInfo, StoreError, is_inside, location_exists
from cgap_jobs.storage.hashing import digests
from cgap_jobs.triaging.bundles import Bundle, read_bundle
from cgap_jobs.triaging.earlier import Earlier
from cgap_jobs.triaging.known import Labelled, list_references
from cgap_jobs.triaging.pool import walk_files


@dataclass
class Inputs:
    case: Case
    pools: list[str]
    known: list[str] = field(default_factory=list)
    files: Sequence[FileInfo] = ()  # sorted by path
    labelled: set[Labelled] = field(default_factory=set)
    bundles: dict[str, Bundle] = field(default_factory=dict)  # by hash
    out_of_reach: dict[str, str] = field(default_factory=dict)  # sources, and why
    frozen: bool = False  # only what the case already holds, and as it was

    @classmethod
    def named(
        cls,
        case: Case,
        pools: Sequence[Location],
        known: Location | None,
        fingerprints: Sequence[Location],
    ) -> Self:
        """Each must exist. Nothing is written."""
        inputs = cls(case, list(dict.fromkeys(Case.at(pool).location for pool in pools)))
        inputs.known = [] if known is None else [Case.at(known).location]
        inputs._refuse_to_write_into_evidence()
        for location in fingerprints:
            inputs._add_bundle(read_bundle(location), Case.at(location).location)
        inputs.labelled.update(list_references(known) if known is not None else ())
        inputs.files = in_path_order(FileInfo._make, walk_files(pools, confined=True))
        if not inputs.files:
            raise CgapError(f"the pool holds no files: {', '.join(inputs.pools)}")
        return inputs

    def add(self, earlier: Earlier) -> None:
        """The sources of earlier runs, as far as they can be reached today."""
        facts, named = earlier.facts, {*self.pools, *self.known}
        self.pools = list(
            dict.fromkeys([*map(earlier.roots, facts["inputs"]["pool"]), *self.pools])
        )
        self.known = list(dict.fromkeys([*map(earlier.roots, known_sources(facts)), *self.known]))
        self._refuse_to_write_into_evidence()
        if others := [pool for pool in self.pools if pool not in named and self._is_there(pool)]:
            found = (walk_files([pool], confined=True) for pool in reversed(others))
            self.files = in_path_order(FileInfo._make, chain(*found, self.files))
        if self.frozen:
            paths = {path for path, _ in earlier.files}
            self.files = Rows(FileInfo._make, (file for file in self.files if file.path in paths))
        for known in self.known:
            if known not in named and not self.frozen and self._is_there(known):
                try:
                    self.labelled.update(list_references(known))
                except CgapError as error:
                    self.out_of_reach[known] = str(error)
        for source in facts["inputs"]["fingerprints"]:
            if source.get("sha256") not in self.bundles:
                self._add_earlier_bundle(earlier.roots(source["file"]), source.get("sha256"))

    def keep_bundles(self) -> None:
        """So that later runs do not need the files."""
        for sha256, bundle in self.bundles.items():
            if not self.case.has(name := f"{IMPORTS}/{sha256}"):
                self.case.copy(str(bundle.source["file"]), name)

    @property
    def references(self) -> list[Labelled]:
        imported = (one for bundle in self.bundles.values() for one in bundle.references)
        return sorted({*self.labelled, *imported})

    def facts(self) -> dict[str, Any]:
        return {
            "pool": self.pools,
            "known": self.known,
            "fingerprints": [bundle.source for bundle in self.bundles.values()],
            "out_of_reach": self.out_of_reach,
        }

    def _add_earlier_bundle(self, file: str, sha256: str | None) -> None:
        """Formats before 3 kept neither its hash nor a copy."""
        is_intact = self._is_there(file) and sha256 in (None, *digests(file, ["sha256"]))
        if is_intact or sha256:
            location = file if is_intact else self.case.path(f"{IMPORTS}/{sha256}")
            bundle = read_bundle(location)
            self._add_bundle(bundle._replace(source=bundle.source | {"file": file}), location)

    def _add_bundle(self, bundle: Bundle, location: str) -> None:
        (sha256,) = digests(location, ["sha256"])
        self.bundles[sha256] = bundle._replace(source=bundle.source | {"sha256": sha256})
        self.bundles = dict(sorted(self.bundles.items()))

    def _is_there(self, source: str) -> bool:
        try:
            if location_exists(source):
                return True
            self.out_of_reach[source] = "no such file or folder"
        except (StoreError, OSError) as error:
            self.out_of_reach[source] = str(error)
        return False

    def _refuse_to_write_into_evidence(self) -> None:
        for source in (*self.pools, *self.known):
            if is_inside(self.case.location, source):
                raise CgapError(
                    f"the case {self.case.location} lies inside {source}, which is evidence; "
                    "keep the case outside it"
                )
