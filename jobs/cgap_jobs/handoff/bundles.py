"""Fingerprints that travel between cases: a ZIP of references and pseudo-labelled residuals.

The receiving case measures the references itself, and links the residuals to them afresh, so
what it imports passes the same audit as its own.
"""

import json
import zipfile
from collections.abc import Sequence
from os import fspath
from typing import NamedTuple

import pyarrow as pa

from cgap.errors import CgapError
from cgap.matching.fingerprint import Fingerprint
from cgap.verdicts.packing import pack_fingerprints, unpack_fingerprints
from cgap_jobs.case.folder import MANIFEST, Case, Location
from cgap_jobs.case.references import read_reference
from cgap_jobs.storage import FileInfo, store_for
from cgap_jobs.storage.archives import SEPARATOR, expand, open_file
from cgap_jobs.triaging.known import Labelled

BUNDLE_FORMAT = 2
CONTENTS, MEMBERS = "contents.json", "members.arrow"


class Bundle(NamedTuple):
    references: list[Labelled]
    groups: list[Fingerprint]
    source: dict[str, object]  # for the manifest


def export_fingerprints(case: Location, out: Location, cameras: Sequence[str] = ()) -> list[str]:
    """Write these cameras, or all that were searched, to the file `out`. Returns their names."""
    opened = Case.open(case)
    gallery, manifest = opened.gallery(), opened.manifest()
    cameras = list(cameras or gallery.searched)
    if not cameras:
        raise CgapError("the case has no known camera to export")
    if strangers := sorted(set(cameras) - set(gallery.searched)):
        raise CgapError(
            f"the case has no fingerprint for {', '.join(strangers)}; "
            f"it has {', '.join(gallery.searched) or 'none'}"
        )
    store = store_for(fspath(out))
    if store.is_file(target := store.absolute(fspath(out))) or store.is_folder(target):
        raise CgapError(f"{target} exists; name a new file")
    chosen = [e.fingerprint for e in gallery.entries if set(e.fingerprint.cameras) & set(cameras)]
    references = [m for fingerprint in chosen for m in fingerprint.references]
    labelled = (tuple(m for m in fingerprint.members if not m.camera) for fingerprint in chosen)
    contents = {
        "cgap_fingerprints_format": BUNDLE_FORMAT,
        "case": opened.location,
        "case_number": manifest["case_number"],
        "manifest_sha256": opened.sha256(MANIFEST),
        "references": [
            {"camera": m.camera, "path": m.path, "sha256": m.sha256} for m in references
        ],
    }
    with store.create(target) as file, zipfile.ZipFile(file, "w") as bundle:
        bundle.writestr(CONTENTS, json.dumps(contents, indent=2))
        groups = [Fingerprint(members, len(members)) for members in labelled if members]
        bundle.writestr(MEMBERS, memoryview(pack_fingerprints(groups)))
        for sha256 in sorted({member.sha256 for member in references}):
            bundle.writestr(f"references/{sha256}", read_reference(opened, sha256))
    return cameras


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
            groups, _ = unpack_fingerprints(pa.py_buffer(stream.read()))
        references = [
            (str(reference["camera"]), files[f"{inside}references/{reference['sha256']}"])
            for reference in contents["references"]
        ]
    except (OSError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise CgapError(f"{root} is not an intact file from `cgap export`: {error}") from error
    return Bundle(references, groups, {"file": root, **contents})
