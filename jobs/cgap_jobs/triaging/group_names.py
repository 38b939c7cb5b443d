"""A group keeps its name as the case grows, and no name is ever given to another sensor."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from cgap.verdicts.packing import pack_gallery
from cgap_jobs.case.folder import Case
from cgap_jobs.triaging.earlier import Earlier


def keep_group_names(case: Case, gallery_name: str, earlier: Earlier) -> int:
    """Rename the groups of a stored gallery. Returns the highest number given so far."""
    gallery, before = case.gallery(gallery_name), dict(earlier.groups())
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
    highest = max(earlier.facts.get("groups_named", 0), _highest(set(before.values())))
    for entry in gallery.entries:
        if entry.group not in names:
            highest += 1
            names[entry.group] = f"g{highest}"
    if any(group != name for group, name in names.items()):
        entries = [replace(entry, group=names[entry.group]) for entry in gallery.entries]
        case.write(gallery_name, pack_gallery(replace(gallery, entries=entries)))
    return highest


def _highest(names: Iterable[str]) -> int:
    return max((int(name.removeprefix("g")) for name in names), default=0)
