"""A group keeps its name as the case grows, and no name is ever given to another sensor."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from cgap.verdicts.gallery import Gallery
from cgap.verdicts.packing import write_gallery
from cgap_jobs.case.folder import Case
from cgap_jobs.triaging.earlier import Earlier


def keep_group_names(case: Case, gallery_name: str, earlier: Earlier) -> int:
    """Rename the groups of a stored gallery. Returns the highest number given so far."""
    gallery, named = case.gallery(gallery_name), earlier.facts.get("groups_named", 0)
    members = {member.sha256 for entry in gallery.entries for member in entry.fingerprint.members}
    before, names = {}, set()
    for sha256, group in earlier.groups():
        names.add(group)
        if sha256 in members:
            before[sha256] = group
    renamed, highest = with_earlier_names(gallery, before, max(named, _highest(names)))
    if renamed is not gallery:
        with case.create(gallery_name) as file:
            write_gallery(file, renamed)
    return highest


def with_earlier_names(
    gallery: Gallery, before: Mapping[str, str], highest: int
) -> tuple[Gallery, int]:
    """And the highest number given. `before` has the group of each photo, by its hash."""
    shared = Counter(
        (entry.group, before[member.sha256])
        for entry in gallery.entries
        for member in entry.fingerprint.members
        if member.sha256 in before
    )
    names: dict[str, str] = {}
    taken = set()
    # Where groups have merged or split, the name goes with most of the photos.
    for group, name in sorted(shared, key=lambda pair: (-shared[pair], _highest(pair[1:]), pair)):
        if group not in names and name not in taken:
            names[group] = name
            taken.add(name)
    highest = max(highest, _highest(set(before.values())))
    for entry in gallery.entries:
        if entry.group not in names:
            highest += 1
            names[entry.group] = f"g{highest}"
    if any(group != name for group, name in names.items()):
        entries = [replace(entry, group=names[entry.group]) for entry in gallery.entries]
        gallery = replace(gallery, entries=entries)
    return gallery, highest


def _highest(names: Iterable[str]) -> int:
    return max((int(name.removeprefix("g")) for name in names), default=0)
