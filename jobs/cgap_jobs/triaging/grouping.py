"""Group the pool in parts, merge the parts, and name the groups.

The parts depend on the pool alone, so any number of workers gives the same result. Fingerprints
pass between workers through the case, never through the driver.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter

from cgap.caching import clear_caches
from cgap.index.edits import Effort
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.thresholds import Thresholds
from cgap.pipeline import cluster, enrol
from cgap.residuals.photo import Photo
from cgap.verdicts.enrolment import Known
from cgap.verdicts.packing import unpack_fingerprints, write_fingerprints, write_gallery
from cgap_jobs.case.folder import WORK, Case
from cgap_jobs.case.index import Record, load_photos
from cgap_jobs.execution.runner import InProcess, Runner
from cgap_jobs.triaging.extraction import in_batches

PART_PHOTOS = 8192
MERGED_AT_ONCE = 8
IMPORTED = f"{WORK}/imported"
NEW_GALLERY = f"{WORK}/gallery"


def group_in_parts(
    case: Case,
    records: Sequence[Record],
    thresholds: Thresholds,
    runner: Runner,
    advance: Callable[[int], None],
) -> list[str]:
    """Returns the names of a few files of groups, for `group_pool`."""
    # A clustering may hold over a gigabyte, so one process makes one at a time.
    each: Callable[..., Iterator] = map if isinstance(runner, InProcess) else runner.on_gpus().map
    parts, names = in_batches(records, PART_PHOTOS), []
    numbered = [(f"{WORK}/groups-0-{number}", part) for number, part in enumerate(parts)]
    for name, size in each(partial(_group_part, case, thresholds), numbered):
        names.append(name)
        advance(size)
    while len(names) > MERGED_AT_ONCE:
        merge = partial(_merge_parts, case, thresholds)
        merged = list(each(merge, in_batches(names, MERGED_AT_ONCE)))
        for name in names:
            case.delete(name)
        names = merged
    return names


def group_pool(
    case: Case,
    records: Iterable[Record],
    parts: Sequence[str],
    known: Known,
    imported: Sequence[Fingerprint],
    thresholds: Thresholds,
    effort: Effort,
    runner: Runner,
    advance: Callable[[int], None],
) -> None:
    """Writes the gallery to `NEW_GALLERY`. `imported` are groups from other cases.

    `records` are those in none of the `parts`. One process groups them while they still arrive.
    """
    names = list(parts)
    if imported:
        _write_part(case, IMPORTED, imported)
        names.insert(0, IMPORTED)
    if isinstance(runner, InProcess):
        _finish(case, thresholds, effort, known, names, advance, records)
    else:
        # Neither an iterator nor a function that reports progress can travel to another process.
        records = list(records)
        finish = partial(_finish, case, thresholds, effort, known, names, None)
        list(runner.on_gpus().map(finish, [records]))
        advance(len(records))


def _group_part(
    case: Case, thresholds: Thresholds, part: tuple[str, Sequence[Record]]
) -> tuple[str, int]:
    name, records = part
    clustering = cluster(load_photos(case, records), thresholds)
    _write_part(case, name, clustering.fingerprints)
    return name, len(records)


def _merge_parts(case: Case, thresholds: Thresholds, names: Sequence[str]) -> str:
    clustering = cluster((), thresholds, parts=_parts(case, names))
    _write_part(case, merged := f"{names[0]}+", clustering.fingerprints)
    return merged


def _write_part(case: Case, name: str, fingerprints: Sequence[Fingerprint]) -> None:
    with case.create(name) as file:
        write_fingerprints(file, fingerprints)


def _parts(case: Case, names: Sequence[str]) -> Iterator[list[Fingerprint]]:
    return (unpack_fingerprints(case.read(name))[0] for name in names)


def _finish(
    case: Case,
    thresholds: Thresholds,
    effort: Effort,
    known: Known,
    names: Sequence[str],
    advance: Callable[[int], None] | None,
    records: Iterable[Record],
) -> None:
    def photos() -> Iterator[Photo]:
        for _, run in groupby(records, key=attrgetter("shard")):
            yield from load_photos(case, shard := list(run))
            if advance:
                advance(len(shard))

    gallery = enrol(known, photos(), thresholds, parts=_parts(case, names), effort=effort)
    with case.create(NEW_GALLERY) as file:
        write_gallery(file, gallery)
    clear_caches()  # they would keep these residuals alive beside the stored gallery's
