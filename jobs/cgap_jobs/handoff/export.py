"""`cgap export`: fingerprints for another case, from which no picture can be seen."""

import hashlib
import json
import posixpath
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import fspath
from typing import NamedTuple

import numpy as np

from cgap.errors import CgapError
from cgap.matching.comparison import compare
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.predictor import predicted_signal
from cgap.matching.transform import swapped
from cgap.residuals.concealing import concealed
from cgap.residuals.photo import Photo
from cgap.text import printable
from cgap.verdicts.gallery import Entry, Gallery
from cgap.verdicts.packing import write_fingerprints
from cgap_jobs.case.folder import MANIFEST, Case, Location
from cgap_jobs.case.measured import CONCEALED, is_concealed, pack_photo
from cgap_jobs.case.references import REFERENCES, read_reference
from cgap_jobs.handoff.planes import encode_plane, is_plane
from cgap_jobs.storage import location_exists, store_for
from cgap_jobs.triaging.bundles import BUNDLE_FORMAT, CONTENTS, MEMBERS
from cgap_jobs.triaging.migration import current_gallery

# So many of a camera's own photos are tried against what is left of the others.
TRIAL_PHOTOS = 8


class Exported(NamedTuple):
    """A member as a reference of the receiving case."""

    camera: str
    member: Member
    data: bytes

    def facts(self) -> dict[str, object]:
        return {
            "camera": self.camera,
            "path": self.member.path,
            "sha256": hashlib.sha256(self.data).hexdigest(),
            "concealed": is_concealed(self.data),
            "source_sha256": self.member.sha256,
        }


def export_fingerprints(
    case: Location,
    out: Location,
    cameras: Sequence[str] = (),
    *,
    groups: Sequence[str] = (),
    with_references: bool = False,
) -> list[str]:
    """Write these cameras and groups, or all searched cameras, to the file `out`.

    Returns the names that they will have. Reference photos go along only `with_references`.
    A name in `.npy` or `.png` gives one fingerprint as an array or a picture.
    """
    opened, store = Case.open(case), store_for(fspath(out))
    if location_exists(target := store.absolute(fspath(out))):
        raise CgapError(f"{target} exists; name a new file")
    gallery, case_number = current_gallery(opened), opened.manifest()["case_number"]
    chosen = _chosen(gallery, cameras, groups)
    if is_plane(target):
        entry = _single(chosen)
        plane = encode_plane(_plane(entry, with_references), target)
        with store.create(target) as file:
            file.write(plane)
        return list(entry.fingerprint.cameras or [entry.group])
    models = {reference.sha256: reference.exif_model for reference in gallery.references}
    names: set[str] = set()
    useful: set[str] = set()
    listed, others = {}, []
    with store.create(target) as file, zipfile.ZipFile(file, "w") as bundle:
        for entry in chosen:
            name = _name_of_group(entry.group, opened, case_number)
            names.update(entry.fingerprint.cameras or [name])
            references = entry.fingerprint.references or _like_the_anchor(entry)
            exported = list(_exported(opened, references, name, models, with_references))
            for one in exported:
                facts = one.facts()
                if (stored := f"{REFERENCES}/{facts['sha256']}") not in bundle.namelist():
                    bundle.writestr(stored, one.data)
                listed[one.camera, stored] = facts
            rest = _concealed(m for m in entry.fingerprint.members if m not in references)
            if members := tuple(rest):
                # A new fingerprint, so its summary is that of the concealed members.
                frame, views = entry.fingerprint.frame, entry.fingerprint.views
                others.append(Fingerprint(frame, members, len(members), views=views))
            left = entry.fingerprint.only([*(one.member for one in exported), *members])
            if exported and _is_of_use(left, entry.fingerprint, gallery.thresholds.match):
                useful.update(one.camera for one in exported)
        if faint := sorted(names - useful):
            raise CgapError(
                f"too little is left of {', '.join(faint)} to match a photo once its pictures are "
                "concealed, as they have few plain areas; add bright, smooth photos, export a "
                "known camera with `--with-references`, or choose the others with `--camera`"
            )
        contents = {
            "cgap_fingerprints_format": BUNDLE_FORMAT,
            "case": opened.location,
            "case_number": case_number,
            "manifest_sha256": opened.sha256(MANIFEST),
            "references": list(listed.values()),
        }
        bundle.writestr(CONTENTS, json.dumps(contents, indent=2))
        with bundle.open(MEMBERS, "w", force_zip64=True) as stream:
            write_fingerprints(stream, others)
    return sorted(names)


def _chosen(gallery: Gallery, cameras: Sequence[str], groups: Sequence[str]) -> list[Entry]:
    if not (cameras := cameras or (() if groups else gallery.searched)) and not groups:
        raise CgapError("the case has no known camera to export; name a group with `--group`")
    # A group that holds disputed references alone is neither a camera nor unknown.
    entries = [e for e in gallery.entries if e.fingerprint.cameras or not e.claimants]
    for asked, there in ((cameras, gallery.searched), (groups, [e.group for e in entries])):
        if strangers := sorted(set(asked) - set(there)):
            raise CgapError(
                f"the case has no fingerprint for {', '.join(strangers)}; "
                f"it has {', '.join(dict.fromkeys(there)) or 'none'}"
            )
    return [e for e in entries if e.group in groups or set(e.fingerprint.cameras) & set(cameras)]


def _single(entries: Sequence[Entry]) -> Entry:
    """Of a camera whose references have several sizes, the one with the most photos."""
    names = {e.group: " and ".join(e.fingerprint.cameras) or e.group for e in entries}
    if len(names) > 1:
        raise CgapError(
            f"an array or a picture holds one fingerprint; choose from {', '.join(names.values())} "
            "with `--camera` or `--group`"
        )
    return max(entries, key=lambda entry: len(entry.fingerprint.counted))


def _plane(entry: Entry, with_references: bool) -> np.ndarray:
    """A sum still shows its photos' outlines, so each is concealed before it is added."""
    counted = entry.fingerprint.counted
    whole = [member for member in counted if member.camera and with_references]
    if not (members := [*whole, *_concealed(m for m in counted if m not in whole)]):
        raise CgapError(
            "nothing is left of the fingerprint once its pictures are concealed; add bright, "
            "smooth photos, or export a known camera with `--with-references`"
        )
    return entry.fingerprint.only(members).sums.values


def _is_of_use(left: Fingerprint, whole: Fingerprint, threshold: float) -> bool:
    """False if `whole` finds some of its own photos, and what is `left` of it finds none."""
    photos = [whole.only([member]) for member in whole.counted[:TRIAL_PHOTOS]]

    def finds_any(fingerprint: Fingerprint) -> bool:
        return any(compare(photo, fingerprint).score >= threshold for photo in photos)

    return finds_any(left) or not finds_any(whole)


def _name_of_group(group: str, case: Case, case_number: str | None) -> str:
    """Equal names are one camera, and many cases have a `g3` and a folder called `case`."""
    mark = hashlib.sha256(ascii(case.location).encode()).hexdigest()[:6]
    return printable(f"{group} of {case_number or posixpath.basename(case.location)} ({mark})")


def _like_the_anchor(entry: Entry) -> list[Member]:
    """The photos of an unknown group that can confirm each other as references."""
    anchor = entry.anchor
    return [
        member
        for member in entry.fingerprint.members
        if (member.residual.frame, member.transform.scale)
        == (anchor.residual.frame, anchor.transform.scale)
    ]


def _exported(
    case: Case, members: Iterable[Member], name: str, models: dict[str, str], with_references: bool
) -> Iterator[Exported]:
    """`name` is for pool photos, which are always concealed."""
    for member in members:
        data = read_reference(case, member.sha256) if member.camera else b""
        if data and (with_references or is_concealed(data)):
            yield Exported(member.camera, member, data)
            continue
        for hidden in _concealed([member]):
            width, height = swapped(hidden.residual.frame, hidden.residual.turn)
            model = models.get(member.sha256, "")
            photo = Photo("", "", width, height, hidden.residual, hidden.traces, exif_model=model)
            yield Exported(member.camera or name, hidden, CONCEALED + pack_photo(photo))


def _concealed(members: Iterable[Member]) -> Iterator[Member]:
    """Without those of which nothing would be left."""
    for member in members:
        if (residual := concealed(member.residual, predicted_signal)).scales.any():
            yield replace(member, residual=residual)
