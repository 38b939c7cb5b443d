"""The manifest: what went in, with which settings, and a hash of what came out."""

import platform
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from cgap_jobs.case.folder import FORMAT_VERSION, MANIFEST, Case
from cgap_jobs.execution.threads import map_ahead

HASHES_AT_ONCE = 4
LIBRARIES = ("cgap", "numpy", "scipy", "numba", "pillow", "pillow-heif", "pyarrow", "ray", "torch")


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def library_versions() -> dict[str, str]:
    import faiss

    versions = {name: version(name) for name in LIBRARIES}
    return versions | {"faiss": faiss.__version__, "python": platform.python_version()}


def write_manifest(case: Case, facts: dict[str, Any], outputs: Iterable[str]) -> None:
    """Written last, so that its hashes describe a finished run."""
    names = sorted(outputs)
    hashes = dict(zip(names, map_ahead(case.sha256, names, threads=HASHES_AT_ONCE), strict=True))
    case.write_json(MANIFEST, {"format_version": FORMAT_VERSION, **facts, "outputs": hashes})
