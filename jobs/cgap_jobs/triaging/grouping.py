"""Group the pool in parts, merge the parts, and name the groups.

The parts depend on the pool alone, so any number of workers gives the same result. Fingerprints
pass between workers through the case, never through the driver.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.linking import Linker
from cgap.grouping.thresholds import Thresholds
from cgap.residuals.photo import Photo
from cgap.verdicts.enrolment import BATCH, Known, build_catalogue, group_photos, start_linker
from cgap.verdicts.packing import pack_catalogue, pack_fingerprints, unpack_fingerprints
from cgap_jobs.case.folder import WORK, Case
from cgap_jobs.case.index import Record, load_photos
from cgap_jobs.execution.runner import Runner
from cgap_jobs.triaging.extraction import in_batches

PART_PHOTOS = 8192
MERGED_AT_ONCE = 8
IMPORTED = f"{WORK}/imported"
NEW_CATALOGUE = f"{WORK}/catalogue"


def group_pool(
    case: Case,
    records: Iterable[Record],
    count: int,
    known: Known,
    imported: Sequence[Fingerprint],
    thresholds: Thresholds,
    runner: Runner,
    advance: Callable[[int], None],
) -> None:
    """Writes the catalogue to `NEW_CATALOGUE`. `imported` are groups from other cases.

    Within one process, a pool of one part is grouped while its `count` records still arrive.
    """
    runner, is_local = runner.on_gpus(), runner.name == "in process"
    names: list[str] = []
    if count > PART_PHOTOS:
        parts = in_batches(list(records), PART_PHOTOS)
        numbered = [(f"{WORK}/groups-0-{number}", part) for number, part in enumerate(parts)]
        for name, size in runner.map(partial(_group_part, case, thresholds), numbered):
            names.append(name)
            advance(size)
        records = []
    while len(names) > MERGED_AT_ONCE:
        merge = partial(_merge_parts, case, thresholds)
        names = list(runner.map(merge, in_batches(names, MERGED_AT_ONCE)))
    if imported:
        case.write(IMPORTED, pack_fingerprints(imported))
        names.insert(0, IMPORTED)
    if is_local:
        _finish(case, thresholds, known, names, advance, records)
    else:
        # Neither an iterator nor a function that reports progress can travel to another process.
        records = list(records)
        list(runner.map(partial(_finish, case, thresholds, known, names, None), [records]))
        advance(len(records))


def _group_part(
    case: Case, thresholds: Thresholds, part: tuple[str, Sequence[Record]]
) -> tuple[str, int]:
    name, records = part
    linker = Linker(thresholds.link)
    group_photos(load_photos(case, records), linker)
    case.write(name, pack_fingerprints(linker.fingerprints))
    return name, len(records)


def _merge_parts(case: Case, thresholds: Thresholds, names: Sequence[str]) -> str:
    linker = Linker(thresholds.link)
    _add_parts(case, linker, names)
    case.write(merged := f"{names[0]}+", pack_fingerprints(linker.fingerprints))
    return merged


def _add_parts(case: Case, linker: Linker, names: Sequence[str]) -> None:
    for name in names:
        fingerprints, _ = unpack_fingerprints(case.read(name))
        linker.round = max([linker.round, *(m.round for f in fingerprints for m in f.members)])
        linker.add(fingerprints, settled=True)


def _finish(
    case: Case,
    thresholds: Thresholds,
    known: Known,
    names: Sequence[str],
    advance: Callable[[int], None] | None,
    records: Iterable[Record],
) -> None:
    def photos() -> Iterator[Photo]:
        waiting = iter(records)
        while batch := list(islice(waiting, BATCH)):
            yield from load_photos(case, batch)
            if advance:
                advance(len(batch))

    linker = start_linker(known, thresholds)
    _add_parts(case, linker, names)
    group_photos(photos(), linker)
    case.write(NEW_CATALOGUE, pack_catalogue(build_catalogue(linker, known, thresholds)))
