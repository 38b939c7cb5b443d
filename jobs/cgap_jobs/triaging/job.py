"""`cgap triage`, stage by stage."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from functools import partial
from os import PathLike, fspath

from cgap.defaults import CROP_BUDGET, FALSE_MATCH_RATE
from cgap.errors import CgapError
from cgap.hbsa.labels import check_camera_count
from cgap.reading.window import SIDES
from cgap.verdicts.enrolment import case_thresholds
from cgap.verdicts.resized_references import mark_resized
from cgap_jobs.case.derived import CaseMemory, delete_unused_answers
from cgap_jobs.case.folder import CATALOGUE, MANIFEST, Case, Location
from cgap_jobs.case.frames import delete_unused_frames, read_reference, store_frames
from cgap_jobs.case.index import DamagedShard, Record, delete_shard, delete_unused_shards
from cgap_jobs.case.manifest import utc_now
from cgap_jobs.case.model import StoredModel
from cgap_jobs.case.tables import write_results
from cgap_jobs.execution.runner import job_size, open_runner
from cgap_jobs.handoff.bundles import read_bundle
from cgap_jobs.progress import progress_bar, progress_bars
from cgap_jobs.storage import FileInfo
from cgap_jobs.training.options import TrainingOptions
from cgap_jobs.triaging.extraction import extract, unchanged_records
from cgap_jobs.triaging.grouping import NEW_CATALOGUE, group_pool
from cgap_jobs.triaging.judging import judge_pool
from cgap_jobs.triaging.known import list_references
from cgap_jobs.triaging.outputs import Summary, finish_case
from cgap_jobs.triaging.pool import list_files
from cgap_jobs.triaging.references import measure_references
from cgap_jobs.triaging.settings import Settings


def triage(
    pool: Location | Sequence[Location],
    out: Location,
    *,
    known: Location | None = None,
    fingerprints: Sequence[Location] = (),
    case_number: str | None = None,
    examiner: str | None = None,
    ray: str = "auto",
    false_match_rate: float = FALSE_MATCH_RATE,
    crop_budget: int = CROP_BUDGET,
    second_look: bool = True,
    hash_all: bool = False,
    train: bool | TrainingOptions = False,
    progress: bool = False,
) -> Summary:
    """Find the camera of every file in `pool`, and write the case to `out`.

    Run again on the same case, it reads only the files that are new or changed.
    With `train`, it goes on as `cgap train` does. Raises `CgapError` for bad input.
    """
    started, clock = utc_now(), time.monotonic()
    pools = [fspath(part) for part in ([pool] if isinstance(pool, str | PathLike) else pool)]
    case, bar = Case.at(out), partial(progress_bar, show=progress)
    settings = Settings(false_match_rate, crop_budget, second_look, hash_all)
    bundles = [read_bundle(location) for location in fingerprints]
    references = list_references(known) if known is not None else []
    references = sorted({*references, *(one for bundle in bundles for one in bundle.references)})
    files = list_files(pools, skip=case.location)
    if not files:
        raise CgapError(f"the pool holds no files: {', '.join(pools)}")
    cameras = len({camera for camera, _ in references})
    thresholds = case_thresholds(len(files), cameras, false_match_rate)
    if train:
        check_camera_count(cameras)

    with case.writing(), ExitStack() as stack:
        model, earlier = StoredModel.of(case), case.manifest() if case.has(MANIFEST) else {}
        stored = unchanged_records(case, files)
        shards_before = {record.shard for record in stored.values()}
        size = job_size(len(files) - len(stored), len(stored))
        runner = stack.enter_context(open_runner(ray, size))
        with bar("References", len(references)) as advance:
            measured = measure_references(case, references, runner, advance)
        measured = mark_resized(measured, partial(read_reference, case), CaseMemory(case))
        imported = [group for bundle in bundles for group in bundle.groups]
        while True:
            missing = [file for file in files if file.path not in stored]
            totals = {"Reading": len(missing), "Grouping": len(files)}
            try:
                with (
                    progress_bars(totals, show=progress) as (reading, grouping),
                    closing(extract(case, missing, runner, reading)) as fresh,
                ):
                    arriving = _in_order(files, stored, fresh)
                    group_pool(
                        case, arriving, len(files), measured, imported, thresholds, runner, grouping
                    )
                break
            except DamagedShard as damage:
                (shard,) = damage.args
                if shard not in shards_before:
                    raise  # written just now, so the storage itself is at fault
                delete_shard(case, shard)
                stored = {path: record for path, record in stored.items() if record.shard != shard}
        records = [stored[file.path] for file in files]
        if second_look:
            store_frames(case, case.catalogue(NEW_CATALOGUE), runner)
        with bar("Matching", len(records)) as advance:
            findings = judge_pool(case, NEW_CATALOGUE, records, settings, runner, advance, model)
            write_results(case, findings)
        case.write(CATALOGUE, case.read(NEW_CATALOGUE))
        delete_unused_shards(case, records)
        hashes = {*(record.sha256 for record in records), *(one.sha256 for _, one in measured)}
        delete_unused_answers(case, hashes)
        facts = {
            "case_number": earlier.get("case_number") if case_number is None else case_number,
            "examiner": earlier.get("examiner") if examiner is None else examiner,
            "started": started,
            "seconds": round(time.monotonic() - clock, 1),
            "inputs": {
                "pool": [Case.at(location).location for location in pools],
                "known": None if known is None else Case.at(known).location,
                "fingerprints": [bundle.source for bundle in bundles],
                "files": len(files),
                "files_read": sum(record.shard not in shards_before for record in records),
            },
            "settings": asdict(settings) | {"ray": ray, "ran": runner.name, "windows": SIDES},
            "seeds": {},  # triage draws nothing at random
        }
        summary = finish_case(case, catalogue := case.catalogue(), facts, records, model)
        delete_unused_frames(case, catalogue)
    if not train:
        return summary
    from cgap_jobs.training import job

    return job.train(out, TrainingOptions() if train is True else train, ray=ray, progress=progress)


def _in_order(
    files: Sequence[FileInfo], stored: dict[str, Record], fresh: Iterator[Record]
) -> Iterator[Record]:
    """Each file's record. Those that `stored` lacks come from `fresh`, and are added to it."""
    for file in files:
        if file.path not in stored:
            stored[file.path] = next(fresh)
        yield stored[file.path]
