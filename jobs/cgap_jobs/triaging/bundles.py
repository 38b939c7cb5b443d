"""Fingerprints that travel between cases: a ZIP of references and pseudo-labelled residuals.

The receiving case takes the references, photos or concealed ones, as it takes its own, and links
the residuals to them afresh. So what it imports passes the same audit.
"""

import json
from os import fspath
from typing import NamedTuple

import pyarrow as pa

from cgap import defaults
from cgap.errors import CgapError
from cgap.matching.fingerprint import Fingerprint
from cgap.verdicts.packing import stored_facts, unpack_fingerprints
from cgap_jobs.case.folder import Location
from cgap_jobs.case.references import REFERENCES
from cgap_jobs.storage import FileInfo, store_for
from cgap_jobs.storage.archives import SEPARATOR, expand, open_file
from cgap_jobs.storage.hashing import digests
from cgap_jobs.triaging.known import Labelled

BUNDLE_FORMAT = 3
CONTENTS, MEMBERS = "contents.json", "members.arrow"


class Bundle(NamedTuple):
    references: list[Labelled]
    groups: list[Fingerprint]
    source: dict[str, object]  # for the manifest


def read_bundle(location: Location) -> Bundle:
    store = store_for(fspath(location))
    root = store.absolute(fspath(location))
    if not store.is_file(root):
        raise CgapError(f"no such file: {fspath(location)}")
    (outer,) = store.walk(root)
    files: dict[str, FileInfo] = {file.path: file for file in expand(outer, named=True)}
    inside = root + SEPARATOR
    try:
        with open_file(inside + CONTENTS) as stream:
            contents = json.load(stream)
        if contents.pop("cgap_fingerprints_format") not in range(1, BUNDLE_FORMAT + 1):
            raise CgapError(f"{root} has a newer format than this cgap reads; upgrade cgap")
        with open_file(inside + MEMBERS) as stream:
            members = pa.py_buffer(stream.read())
        version, layout, _ = stored_facts(members)
        is_current = version == defaults.FILTER_VERSION
        groups = unpack_fingerprints(members)[0] if is_current else []
        contents["residuals_left_out"] = 0 if is_current else sum(len(f["members"]) for f in layout)
        references = []
        for reference in contents["references"]:
            file = files[f"{inside}{REFERENCES}/{reference['sha256']}"]
            if digests(file.path, ["sha256"]) != [reference["sha256"]]:
                raise ValueError(f"the reference {reference['path']} has changed")
            references.append((str(reference["camera"]), file))
    except (OSError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise CgapError(f"{root} is not an intact file from `cgap export`: {error}") from error
    return Bundle(references, groups, {"file": root, **contents})
