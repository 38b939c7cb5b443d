"""`cgap triage` as a user calls it: the triage, and then the training if it is asked for."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from cgap.hbsa.labels import check_camera_count
from cgap.pipeline import case_thresholds
from cgap_jobs.case.folder import MANIFEST, Case, Location
from cgap_jobs.case.roots import Moves
from cgap_jobs.training.options import TrainingOptions
from cgap_jobs.triaging.inputs import Inputs
from cgap_jobs.triaging.job import run_triage
from cgap_jobs.triaging.outputs import Summary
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
    thumbnails: bool | None = None,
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
    case = Case.at(out)
    named: dict[str, Any] = {
        "false_match_rate": false_match_rate,
        "crop_budget": crop_budget,
        "second_look": second_look,
        "hash_all": hash_all,
        "thumbnails": thumbnails,
    }
    case_thresholds(1, 1, Settings.of({}, **named).false_match_rate)  # refuses bad values early
    pools = [pool] if isinstance(pool, str | PathLike) else pool
    inputs = Inputs.named(case, pools, known, fingerprints)
    if train and (replace or not case.has(MANIFEST)):
        check_camera_count(len({camera for camera, _ in inputs.references}))

    signature = {"case_number": case_number, "examiner": examiner}
    summary = run_triage(inputs, named, signature, ray, roots, replace=replace, progress=progress)
    if not train:
        return summary
    from cgap_jobs.training import job  # PyTorch is slow to import

    return job.train(out, TrainingOptions() if train is True else train, ray=ray, progress=progress)
