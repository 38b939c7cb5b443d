"""The sheets that cgap wrote into a folder. Only these are ever removed."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from cgap.errors import CgapError
from cgap_jobs.case.folder import Case
from cgap_jobs.case.runs import stored_runs

CLAIMED = ["sha256", "camera", "verdict", "closest"]


class Sheet(NamedTuple):
    sha256: str
    claim: str


def claim(row: Mapping[str, Any]) -> str:
    """What a sheet says. It holds as long as some row says the same."""
    other = [] if row["camera"] else [row["verdict"], row["closest"]]
    return json.dumps([row["sha256"], row["camera"], *other])


def list_name(case: Case) -> str:
    """Cases may share a folder, so each has its own list, whose name survives a move."""
    runs = stored_runs(case)
    first = runs[0].facts if runs else case.manifest()
    identity = json.dumps([first["started"], first["inputs"], first["case_number"]])
    return f".cgap-sheets-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"


def read_list(folder: Case, name: str) -> dict[str, Sheet]:
    try:
        listed = folder.read_json(name) if folder.has(name) else {}
        return {file: Sheet(*sheet) for file, sheet in listed.items() if "/" not in file}
    except (TypeError, AttributeError) as error:
        raise CgapError(f"{folder.path(name)} is damaged: {error}") from error


def outdated(sheets: Mapping[str, Sheet], results: pa.Table) -> list[str]:
    batches = results.select(CLAIMED).to_batches(4096) if sheets else []
    claims = {claim(row) for batch in batches for row in batch.to_pylist()}
    return [name for name, sheet in sheets.items() if sheet.claim not in claims]
