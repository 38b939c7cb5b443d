"""A group keeps its name as the case grows, and no name is ever given to another sensor."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from cgap.verdicts.packing import pack_catalogue
from cgap_jobs.case.folder import Case
from cgap_jobs.triaging.earlier import Earlier


def keep_group_names(case: Case, catalogue_name: str, earlier: Earlier) -> int:
    """Rename the groups of a stored catalogue. Returns the highest number given so far."""
    catalogue, before = case.catalogue(catalogue_name), dict(earlier.groups())
    shared = Counter(
        (entry.group, before[member.sha256])
        for entry in catalogue.entries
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
    for entry in catalogue.entries:
        if entry.group not in names:
            highest += 1
            names[entry.group] = f"g{highest}"
    if any(group != name for group, name in names.items()):
        entries = [replace(entry, group=names[entry.group]) for entry in catalogue.entries]
        case.write(catalogue_name, pack_catalogue(replace(catalogue, entries=entries)))
    return highest


def _highest(names: Iterable[str]) -> int:
    return max((int(name.removeprefix("g")) for name in names), default=0)
