"""`cgap triage`, stage by stage."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from os import PathLike
from typing import Any

from cgap.hbsa.labels import check_camera_count
from cgap.pipeline import case_thresholds
from cgap.verdicts.enrolment import Known
from cgap_jobs.case.derived import delete_unused_derived, residual_name
from cgap_jobs.case.folder import GALLERY, MANIFEST, Case, Location
from cgap_jobs.case.index import DamagedShard, delete_unused_shards, every_record, move_records
from cgap_jobs.case.manifest import utc_now
from cgap_jobs.case.model import StoredModel
from cgap_jobs.case.roots import Moves
from cgap_jobs.case.runs import last_run
from cgap_jobs.case.tables import write_results
from cgap_jobs.execution.runner import Runner, job_size, open_runner
from cgap_jobs.progress import progress_bar, progress_bars
from cgap_jobs.training.options import TrainingOptions
from cgap_jobs.triaging.carrying import with_absent_files
from cgap_jobs.triaging.changes import CHANGES_CSV, write_changes
from cgap_jobs.triaging.earlier import Earlier
from cgap_jobs.triaging.group_names import keep_group_names
from cgap_jobs.triaging.grouping import NEW_GALLERY, group_pool
from cgap_jobs.triaging.indexing import PoolIndex
from cgap_jobs.triaging.inputs import Inputs
from cgap_jobs.triaging.judging import judge_pool
from cgap_jobs.triaging.outputs import Summary, finish_case
from cgap_jobs.triaging.references import measure_references, with_kept_references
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
    false_match_rate: float | None = None,
    crop_budget: int | None = None,
    second_look: bool | None = None,
    hash_all: bool | None = None,
    replace: bool = False,
    roots: Moves | None = None,
    train: bool | TrainingOptions = False,
    progress: bool = False,
) -> Summary:
    """Find the camera of every file in `pool`, and add the results to the case at `out`.

    The case keeps its earlier pools and references, and each setting that is None here, unless
    `replace` is set. `roots` maps old locations of its evidence to new ones.
    With `train`, it goes on as `cgap train` does. Raises `CgapError` for bad input.
    """
    started, clock, case = utc_now(), time.monotonic(), Case.at(out)
    named: dict[str, Any] = {
        "false_match_rate": false_match_rate,
        "crop_budget": crop_budget,
        "second_look": second_look,
        "hash_all": hash_all,
    }
    case_thresholds(1, 1, Settings.of({}, **named).false_match_rate)  # refuses bad values early
    pools = [pool] if isinstance(pool, str | PathLike) else pool
    inputs = Inputs.named(case, pools, known, fingerprints)
    named_files = list(inputs.files)
    if train and (replace or not case.has(MANIFEST)):
        check_camera_count(len({camera for camera, _ in inputs.references}))

    with case.writing():
        model, last, stored = StoredModel.of(case), last_run(case), list(every_record(case))
        earlier = Earlier.of(last, stored, roots) if last and not replace else Earlier()
        if earlier.facts:
            inputs.add(earlier)
        inputs.keep_bundles()
        stored = move_records(case, stored, earlier.moves)
        index = PoolIndex(case, inputs.files, stored, earlier.hashes)
        settings = Settings.of(earlier.facts, **named)

        with open_runner(ray, job_size(len(index.unread), len(index.records))) as runner:
            with progress_bar("References", len(inputs.references), show=progress) as advance:
                listed = measure_references(case, inputs.references, runner, advance)
            references = with_kept_references(case, listed, earlier, runner)
            _measure_and_group(inputs, index, references, settings, runner, progress)
            index.check_access(named_files)
            groups_named = keep_group_names(case, NEW_GALLERY, earlier)
            gallery, records = case.gallery(NEW_GALLERY), index.in_order()
            with progress_bar("Matching", len(records), show=progress) as advance:
                judged = judge_pool(
                    case, NEW_GALLERY, records, settings, runner, advance, model, index.absent
                )
                with closing(judged):
                    write_results(case, with_absent_files(judged, index, earlier, gallery.searched))
        case.write(GALLERY, case.read(NEW_GALLERY))

        signed, kept = last.facts if last else {}, [*records, *index.outdated()]
        facts = {
            "command": "triage --replace" if replace else "triage",
            "case_number": signed.get("case_number") if case_number is None else case_number,
            "examiner": signed.get("examiner") if examiner is None else examiner,
            "location": case.location,
            "started": started,
            "seconds": round(time.monotonic() - clock, 1),
            "inputs": inputs.facts()
            | {
                "moved": dict(earlier.roots.moves),
                "files": len(index.paths),
                "files_read": index.files_read,
                "files_out_of_reach": len(index.absent),
                "files_not_indexed": len(index.paths) - len(kept),
                "damaged_references": {one.path: one.note for _, one in references if one.note},
            },
            "changes": write_changes(case, earlier, index, listed),
            "settings": asdict(settings) | {"ray": ray, "ran": runner.name},
            "seeds": {},  # triage draws nothing at random
            "groups_named": groups_named,
        }
        summary = finish_case(case, gallery, facts, records, model, tables=[CHANGES_CSV])
        # Only now, as a run that is killed sooner leaves the next one to build on the last.
        delete_unused_shards(case, kept)
        delete_unused_derived(case, {residual_name(one.sha256) for _, one in references})
    if not train:
        return summary
    from cgap_jobs.training import job

    return job.train(out, TrainingOptions() if train is True else train, ray=ray, progress=progress)


def _measure_and_group(
    inputs: Inputs,
    index: PoolIndex,
    references: Known,
    settings: Settings,
    runner: Runner,
    progress: bool,
) -> None:
    """Writes `NEW_GALLERY`. The files of a damaged shard are measured again."""
    case, count = inputs.case, len(index.paths)
    cameras = len({camera for camera, _ in references})
    thresholds = case_thresholds(count, cameras, settings.false_match_rate)
    imported = [group for bundle in inputs.bundles.values() for group in bundle.groups]
    while True:
        totals = {"Reading": len(index.unread), "Grouping": count}
        try:
            with (
                progress_bars(totals, show=progress) as (reading, grouping),
                closing(index.arriving(runner, reading)) as records,
            ):
                group_pool(case, records, count, references, imported, thresholds, runner, grouping)
            return
        except DamagedShard as damage:
            if not index.drop(*damage.args):
                raise
