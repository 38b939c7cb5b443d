"""The sheets that cgap wrote into a folder. Only these are ever removed."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from cgap.errors import CgapError
from cgap_jobs.case.folder import Case
from cgap_jobs.case.runs import stored_runs


class Sheet(NamedTuple):
    sha256: str
    claim: str


def claim(row: Mapping[str, Any]) -> str:
    """What a sheet says. It holds as long as some match says the same."""
    return json.dumps([row["sha256"], row["camera"]])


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


def outdated(sheets: Mapping[str, Sheet], matches: Iterable[Mapping[str, Any]]) -> list[str]:
    claims = set(map(claim, matches))
    return [name for name, sheet in sheets.items() if sheet.claim not in claims]
