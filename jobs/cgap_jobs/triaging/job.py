"""A triage, stage by stage."""

import time
from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import Any

from cgap.pipeline import case_thresholds
from cgap.verdicts.enrolment import Known
from cgap.verdicts.packing import unpack_gallery
from cgap_jobs.case.derived import delete_unused_derived, residual_name
from cgap_jobs.case.folder import GALLERY, Case
from cgap_jobs.case.index import (
    DamagedShard,
    Record,
    delete_unused_shards,
    every_record,
    move_records,
)
from cgap_jobs.case.manifest import utc_now
from cgap_jobs.case.model import StoredModel
from cgap_jobs.case.roots import Moves
from cgap_jobs.case.runs import last_run
from cgap_jobs.case.tables import write_results
from cgap_jobs.execution.runner import Runner, job_size, open_runner
from cgap_jobs.progress import progress_bar, progress_bars
from cgap_jobs.rows import Rows
from cgap_jobs.triaging.carrying import with_absent_files
from cgap_jobs.triaging.changes import CHANGES_CSV, write_changes
from cgap_jobs.triaging.earlier import Earlier
from cgap_jobs.triaging.group_names import keep_group_names
from cgap_jobs.triaging.grouping import NEW_GALLERY, PART_PHOTOS, group_in_parts, group_pool
from cgap_jobs.triaging.indexing import PoolIndex
from cgap_jobs.triaging.inputs import Inputs
from cgap_jobs.triaging.judging import judge_pool
from cgap_jobs.triaging.outputs import Summary, finish_case
from cgap_jobs.triaging.references import (
    kept_references,
    measure_copy,
    measure_references,
    with_kept_references,
)
from cgap_jobs.triaging.settings import Settings
from cgap_jobs.triaging.unchanged import Basis


def migrate(
    case: Case, *, ray: str = "auto", roots: Moves | None = None, progress: bool = False
) -> None:
    """If an earlier filter measured the case, judge the same files again, and nothing new."""
    if not case.is_current:
        inputs = Inputs(case, [], frozen=True)
        run_triage(inputs, {}, {}, ray, roots, replace=False, progress=progress)


def run_triage(
    inputs: Inputs,
    named: dict[str, Any],
    signature: dict[str, str | None],
    ray: str,
    roots: Moves | None,
    *,
    replace: bool,
    progress: bool,
) -> Summary:
    """What is None in the `named` settings and in the `signature` stays as it was."""
    started, clock, case, named_files = utc_now(), time.monotonic(), inputs.case, inputs.files
    with case.writing():
        model, last = StoredModel.of(case), last_run(case)
        stored = Rows(Record._make, every_record(case))
        earlier = Earlier.of(last, stored, roots) if last and not replace else Earlier()
        if earlier.facts:
            inputs.add(earlier)
        inputs.keep_bundles()
        stored = move_records(case, stored, dict(earlier.moves))
        index = PoolIndex(case, inputs.files, stored, earlier.files, frozen=inputs.frozen)
        settings = Settings.of(earlier.facts, **named)

        digest, groups_named = earlier.facts.get("digest"), earlier.facts.get("groups_named")
        found, is_same = None, False
        if digest and index.lacks_only_failures:
            # Only reading and hashing, which do not repay starting Ray.
            with open_runner("off" if ray in ("auto", "local") else ray, 0) as runner:
                listed, references = found = _references(inputs, earlier, runner, progress)
                with progress_bar("Reading", len(index.unread), show=progress) as advance:
                    index.complete(runner, advance)
                index.check_access(named_files)
                basis = Basis(inputs, index, references, settings, model)
                is_same = basis.digest() == digest and basis.is_intact(runner, progress=progress)
        if not is_same:
            with open_runner(ray, job_size(len(index.unread), len(index.records))) as runner:
                listed, references = found or _references(inputs, earlier, runner, progress)
                basis = Basis(inputs, index, references, settings, model)
                _measure_and_group(basis, runner, progress)
                index.check_access(named_files)
                groups_named = keep_group_names(case, NEW_GALLERY, earlier)
                if model:
                    model.files.carry_scores((r for r in stored if not r.is_current), index.records)
                _judge(basis, earlier, runner, progress)
            case.copy(case.path(NEW_GALLERY), GALLERY)
            digest = basis.digest()

        signed, kept = last.facts if last else {}, index.kept
        facts = {
            "command": "migrate" if inputs.frozen else "triage" + " --replace" * replace,
            **{name: signed.get(name) for name in ("case_number", "examiner")},
            **{name: value for name, value in signature.items() if value is not None},
            "location": case.location,
            "started": started,
            "seconds": round(time.monotonic() - clock, 1),
            "inputs": inputs.facts()
            | {
                "moved": dict(earlier.roots.moves),
                "migrated_run": last.number if last and earlier.is_outdated else None,
                "files": len(index),
                "files_read": index.files_read,
                "files_out_of_reach": len(index.absent),
                "files_not_indexed": len(index) - len(kept),
                "damaged_references": {one.path: one.note for _, one in references if one.note},
            },
            "changes": write_changes(case, earlier, index, listed),
            "settings": asdict(settings) | {"ray": ray, "ran": runner.name},
            "seeds": {},  # triage draws nothing at random
            "groups_named": groups_named,
            "digest": digest,
            "same_as_run": last.number if last and is_same else None,
        }
        gallery = unpack_gallery(case.read(GALLERY))  # the manifest may still name another filter
        summary = finish_case(case, gallery, facts, index.records, model, tables=[CHANGES_CSV])
        # Only now, as a run that is killed sooner leaves the next one to build on the last.
        delete_unused_shards(case, kept)
        delete_unused_derived(case, {residual_name(one.sha256) for _, one in references})
    return summary


def _references(
    inputs: Inputs, earlier: Earlier, runner: Runner, progress: bool
) -> tuple[Known, Known]:
    """Those that this run found, and those with the case's kept ones."""
    case = inputs.case
    if inputs.frozen:
        recorded, measure = earlier.facts["references"], partial(measure_copy, case)
        kept = kept_references(recorded, earlier.roots, measure, runner)
        return kept, kept
    with progress_bar("References", len(inputs.references), show=progress) as advance:
        listed = measure_references(case, inputs.references, runner, advance)
    return listed, with_kept_references(case, listed, earlier, runner)


def _measure_and_group(basis: Basis, runner: Runner, progress: bool) -> None:
    """Writes `NEW_GALLERY`. The files of a damaged shard are measured again."""
    inputs, index, references, settings = (
        basis.inputs,
        basis.index,
        basis.references,
        basis.settings,
    )
    case, cameras = inputs.case, len({camera for camera, _ in references})
    thresholds = case_thresholds(len(index), cameras, settings.false_match_rate)
    imported = [group for bundle in inputs.bundles.values() for group in bundle.groups]
    while True:
        totals = {"Reading": len(index.unread), "Grouping": len(index)}
        try:
            with (
                progress_bars(totals, show=progress) as (reading, grouping),
                closing(index.arriving(runner, reading)) as arriving,
            ):
                parts = []
                if len(index) > PART_PHOTOS:
                    index.complete(runner, reading)
                    parts = group_in_parts(case, index.records, thresholds, runner, grouping)
                group_pool(
                    case,
                    () if len(index) > PART_PHOTOS else arriving,
                    parts,
                    references,
                    imported,
                    thresholds,
                    settings.effort,
                    runner,
                    grouping,
                )
            return
        except DamagedShard as damage:
            if not index.drop(*damage.args):
                raise


def _judge(basis: Basis, earlier: Earlier, runner: Runner, progress: bool) -> None:
    """Writes the results."""
    case, index, records = basis.inputs.case, basis.index, basis.index.records
    with progress_bar("Matching", len(records), show=progress) as advance:
        judged = judge_pool(
            case, NEW_GALLERY, records, basis.settings, runner, advance, basis.model, index.absent
        )
        with closing(judged):
            write_results(case, with_absent_files(judged, index, earlier))
