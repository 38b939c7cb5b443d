"""Group the pool in parts, merge the parts, and name the groups.

The parts depend on the pool alone, so any number of workers gives the same result. Fingerprints
pass between workers through the case, never through the driver.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.linking import Linker
from cgap.grouping.thresholds import Thresholds
from cgap.residuals.photo import Photo
from cgap.verdicts.enrolment import Known, build_catalogue, group_photos, start_linker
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
    records: Sequence[Record],
    known: Known,
    imported: Sequence[Fingerprint],
    thresholds: Thresholds,
    runner: Runner,
    advance: Callable[[int], None],
) -> None:
    """Writes the catalogue to `NEW_CATALOGUE`. `imported` are groups from other cases."""
    parts, runner = in_batches(records, PART_PHOTOS), runner.on_gpus()
    names: list[str] = []
    if len(parts) > 1:
        numbered = [(f"{WORK}/groups-0-{number}", part) for number, part in enumerate(parts)]
        for name, count in runner.map(partial(_group_part, case, thresholds), numbered):
            names.append(name)
            advance(count)
        records = []
    while len(names) > MERGED_AT_ONCE:
        merge = partial(_merge_parts, case, thresholds)
        names = list(runner.map(merge, in_batches(names, MERGED_AT_ONCE)))
    if imported:
        case.write(IMPORTED, pack_fingerprints(imported))
        names.insert(0, IMPORTED)
    # A function that reports progress cannot travel to another process.
    live = advance if runner.name == "in process" else None
    list(runner.map(partial(_finish, case, thresholds, known, names, live), [records]))
    if not live:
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
    records: Sequence[Record],
) -> None:
    def photos() -> Iterator[Photo]:
        for photo in load_photos(case, records):
            yield photo
            if advance:
                advance(1)

    linker = start_linker(known, thresholds)
    _add_parts(case, linker, names)
    group_photos(photos(), linker)
    case.write(NEW_CATALOGUE, pack_catalogue(build_catalogue(linker, known, thresholds)))
