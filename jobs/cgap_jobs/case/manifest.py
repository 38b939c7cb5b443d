"""The manifest: what went in, with which settings, and a hash of what came out."""

import getpass
import os
import platform
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from cgap_jobs.case.folder import MANIFEST, Case
from cgap_jobs.threads import map_ahead

HASHES_AT_ONCE = 4
LIBRARIES = (
    "cgap",
    "numpy",
    "scipy",
    "numba",
    "opencv-python-headless",
    "pillow",
    "pillow-heif",
    "av",
    "simplejpeg",
    "pyarrow",
    "ray",
    "torch",
)


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def library_versions() -> dict[str, str]:
    import faiss

    versions = {name: version(name) for name in LIBRARIES}
    return versions | {"faiss": faiss.__version__, "python": platform.python_version()}


def who() -> dict[str, str]:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = str(os.getuid())
    return {"user": user, "host": platform.node()}


def write_manifest(
    case: Case, facts: dict[str, Any], outputs: Iterable[str], vouched: Mapping[str, str]
) -> None:
    """Written last, so that its hashes describe a finished run.

    What earlier runs wrote keeps its `vouched` hash, so that no later run hides a change to it.
    """
    names = sorted(set(outputs) - set(vouched))
    hashes = dict(zip(names, map_ahead(case.sha256, names, threads=HASHES_AT_ONCE), strict=True))
    case.write_json(MANIFEST, facts | {"outputs": dict(sorted({**hashes, **vouched}.items()))})


def earlier_outputs(case: Case, *folders: str) -> dict[str, str]:
    """The hashes that the present manifest has for these folders."""
    outputs = case.manifest()["outputs"] if case.has(MANIFEST) else {}
    return {name: sha for name, sha in outputs.items() if name.partition("/")[0] in folders}
