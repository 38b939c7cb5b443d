"""Where the files that a case names lie today."""

import posixpath
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from os import fspath
from typing import Any

from cgap.errors import CgapError
from cgap_jobs.case.folder import IMPORTS, Case, Location
from cgap_jobs.case.runs import known_sources
from cgap_jobs.storage import StoreError, location_exists
from cgap_jobs.storage.archives import SEPARATOR
from cgap_jobs.storage.hashing import digests
from cgap_jobs.storage.interface import S3_SCHEME

FILES_TRIED = 16

Moves = Mapping[Any, Location]  # from the old location to the new


@dataclass(frozen=True)
class Roots:
    """Call it with a recorded path. The longest old root that holds the path decides."""

    moves: Mapping[str, str]

    def __call__(self, path: str) -> str:
        end = len(path) if self.moves else -1
        while end >= 0:
            for old in (path[:end], path[:end].removesuffix("!")):
                if old in self.moves:
                    return self.moves[old] + path[len(old) :]
            end = path.rfind("/", 0, end)
        return path


def find_roots(
    case: Case,
    facts: Mapping[str, Any],
    files: Iterable[tuple[str, str]],
    given: Moves | None = None,
) -> Roots:
    """The `given` moves, and those of evidence that has moved together with the case.

    `facts` are a run's, and `files` has the path and the hash of each file of its pool.
    """
    moves = {_root(old): _root(new) for old, new in (given or {}).items()}
    if absent := [new for new in moves.values() if not location_exists(new or "/")]:
        raise CgapError(f"no such file or folder: {absent[0]}")
    before, named = facts.get("location"), Roots(dict(moves))
    if before == case.location:
        return named

    @cache
    def recorded() -> list[tuple[str, str]]:
        references = ((one["path"], one["sha256"]) for one in facts["references"])
        return sorted(file for file in (*files, *references) if file[1])

    inputs = facts["inputs"]
    if before and inputs["fingerprints"]:
        moves[f"{before}/{IMPORTS}"] = case.path(IMPORTS)
    sources = {*inputs["pool"], *known_sources(facts), *(b["file"] for b in inputs["fingerprints"])}
    sources |= {posixpath.dirname(reference["path"]) for reference in facts["references"]}
    for root in sorted(sources):
        if Roots(moves)(root) == root:
            places = _places(root, before, case.location)
            if new := next((p for p in places if _has_moved(root, p, recorded())), None):
                moves[root] = new
    return Roots(moves)


def _root(location: Location) -> str:
    return Case.at(fspath(location)).location.rstrip("/")


def _places(root: str, before: str | None, now: str) -> Iterator[str]:
    """Where `root` would lie if it had moved along with the case."""
    scheme = S3_SCHEME if now.startswith(S3_SCHEME) else ""
    root_path, now_path = (posixpath.join("/", x.removeprefix(S3_SCHEME)) for x in (root, now))
    if before is None:  # formats before 3 do not say where the case lay
        parts = [] if root.startswith(S3_SCHEME) or _exists(root) else root.split("/")[1:]
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        ways = [up + tail for tail in tails for up in ("", "../", "../../")]
    elif before.startswith(S3_SCHEME) == root.startswith(S3_SCHEME):
        ways = [posixpath.relpath(root_path, posixpath.join("/", before.removeprefix(S3_SCHEME)))]
    else:
        ways = []
    for way in ways:
        path = posixpath.normpath(posixpath.join(now_path, way))
        place = scheme + path[1:] if scheme else path
        if place != root and _exists(place):
            yield place


def _has_moved(root: str, place: str, recorded: Sequence[tuple[str, str]]) -> bool:
    """A folder that merely has the same name holds none of the recorded files."""
    files: list[tuple[str, str]] = []
    for first, last in ((root, f"{root}\0"), *(_span(root + s) for s in ("/", SEPARATOR))):
        start, end = bisect_left(recorded, (first,)), bisect_left(recorded, (last,))
        files += recorded[start : end : (end - start) // FILES_TRIED + 1]
    for path, sha256 in files:
        with suppress(OSError):
            if digests(place + path[len(root) :], ["sha256"]) == [sha256]:
                return True
    return not files and not _exists(root)


def _span(prefix: str) -> tuple[str, str]:
    return prefix, f"{prefix[:-1]}0"  # "0" follows "/"


def _exists(location: str) -> bool:
    with suppress(StoreError, OSError):
        return location_exists(location)
    return False
