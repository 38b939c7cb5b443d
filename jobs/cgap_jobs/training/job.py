"""`cgap train` and `cgap tune`, stage by stage."""

import time
from collections.abc import Callable
from functools import partial

import torch

from cgap.errors import CgapError
from cgap.hbsa import weights
from cgap.hbsa.examples import Examples
from cgap.hbsa.record import TrainingRecord
from cgap.verdicts.gallery import Gallery
from cgap_jobs.case.finished import checked_results, pool_records
from cgap_jobs.case.folder import Case, Location
from cgap_jobs.case.manifest import utc_now
from cgap_jobs.case.model import StoredModel, reference_pairs
from cgap_jobs.case.tables import write_results
from cgap_jobs.execution.runner import InProcess, Runner, open_runner
from cgap_jobs.progress import progress_bar
from cgap_jobs.storage import FileInfo
from cgap_jobs.training.classifier import score_pool
from cgap_jobs.training.gathering import gather_examples
from cgap_jobs.training.leads import with_new_leads
from cgap_jobs.training.options import TrainingOptions
from cgap_jobs.training.session import CURVE_POINTS, Plan, Session, Trained
from cgap_jobs.training.space import SearchSpace
from cgap_jobs.training.state import run_state
from cgap_jobs.triaging.job import migrate
from cgap_jobs.triaging.outputs import Summary, finish_case
from cgap_jobs.triaging.visibility import check_nodes

DEFAULTS = TrainingOptions()


def train(
    case: Location,
    options: TrainingOptions = DEFAULTS,
    *,
    ray: str = "auto",
    reuse: bool = False,
    progress: bool = False,
) -> Summary:
    """Train a network on the case's references and matches, then refresh `closest`.

    With `reuse`, the stored network answers for the photos that it has not seen instead.
    """
    if options.workers and ray == "off":
        raise CgapError("workers run on Ray, which `--ray off` rules out")
    ray = "local" if options.workers and ray == "auto" else ray
    return _run(Case.open(case), options, ray, None, reuse=reuse, progress=progress)


def tune(
    case: Location,
    options: TrainingOptions = DEFAULTS,
    *,
    space: Location | None = None,
    trials: int | None = None,
    ray: str = "auto",
    progress: bool = False,
) -> Summary:
    """Search the `space`, a YAML file, keep the best network, then refresh `closest`."""
    if ray == "off":
        raise CgapError("a search runs on Ray, which `--ray off` rules out")
    search = SearchSpace.read(space, trials)
    ray = "local" if ray == "auto" else ray
    return _run(Case.open(case), options, ray, search, reuse=False, progress=progress)


def _run(
    case: Case,
    options: TrainingOptions,
    ray: str,
    search: SearchSpace | None,
    *,
    reuse: bool,
    progress: bool,
) -> Summary:
    migrate(case, ray=ray, progress=progress)
    started, clock, bar = utc_now(), time.monotonic(), partial(progress_bar, show=progress)
    with case.writing():
        results, gallery = checked_results(case), case.gallery()
        pool = pool_records(case, results)
        records = list(filter(None, pool.records))
        with open_runner(ray, len(records)) as runner:
            check_nodes(case, [FileInfo(r.path, r.size, r.version) for r in records], runner)
            if reuse:
                model = _fitting_model(case, gallery)
            else:
                device = _device(options.device, runner)
                plan = Plan(*options.settings(device), options.min_pce, device)
                examples = gather_examples(
                    case, gallery, results, records, runner, seed=options.seed, progress=progress
                )
                with bar(
                    "Tuning" if search else "Training", search.trials if search else 100
                ) as advance:
                    trained = _learn(case, examples, plan, options, search, runner, advance)
                model = _store(case, gallery, examples, trained)
                del examples
            with bar("Network", sum(not record.failure for record in records)) as advance:
                score_pool(model.files, records, runner, advance)
            write_results(
                case, with_new_leads(case, results, pool, model, runner, progress=progress)
            )
        facts = {key: value for key, value in case.manifest().items() if key != "outputs"}
        facts |= {
            "command": "tune" if search else "train",
            "started": started,
            "seconds": round(time.monotonic() - clock, 1),
            "changes": {},
            "digest": None,  # these results are no longer the triage's
            "same_as_run": None,
        }
        return finish_case(case, gallery, facts, records, model)


def _fitting_model(case: Case, gallery: Gallery) -> StoredModel:
    model = StoredModel.of(case)
    if not model or not model.fits(gallery):
        raise CgapError("the case has no network for its present references; run `cgap train`")
    return model


def _device(asked: str, runner: Runner) -> str:
    if isinstance(runner, InProcess):
        has_gpu = torch.cuda.is_available()
    else:
        from cgap_jobs.training.cluster import cluster_has_gpu

        has_gpu = cluster_has_gpu(may_grow=asked == "cuda")
    if asked == "cuda" and not has_gpu:
        raise CgapError(f"no GPU is available {runner.name}; try `--device cpu`")
    return "cuda" if has_gpu and asked != "cpu" else "cpu"


def _learn(
    case: Case,
    examples: Examples,
    plan: Plan,
    options: TrainingOptions,
    search: SearchSpace | None,
    runner: Runner,
    advance: Callable[[int], None],
) -> Trained:
    """`advance` counts trials, or else hundredths."""
    if isinstance(runner, InProcess):
        session, done = Session(examples, plan), 0
        for number in session.stretches(CURVE_POINTS):
            advance(number - done)
            done = number
        advance(CURVE_POINTS - done)
        return Trained(
            session.weights(), session.curve, plan.min_pce, f"in process ({plan.device})"
        )
    from cgap_jobs.training.cluster import check_shared_state
    from cgap_jobs.training.ray_train import train_on_ray
    from cgap_jobs.training.ray_tune import search_on_ray

    check_shared_state(options.state)
    with run_state(case, options.state, (examples.labels, plan, search)) as state:
        if search:
            return search_on_ray(examples, plan, search, state, advance)
        return train_on_ray(examples, plan, options.workers or 1, state, advance)


def _store(case: Case, gallery: Gallery, examples: Examples, trained: Trained) -> StoredModel:
    network, recipe, cameras = weights.from_bytes(trained.weights)
    assessment = examples.assess(network, recipe)
    record = TrainingRecord(
        cameras=cameras,
        references=reference_pairs(gallery),
        weight=assessment.weight,
        architecture=network.architecture,
        recipe=recipe,
        min_pce=trained.min_pce,
        trained_on=[examples.labels[p].sha256 for p in examples.to_train_on(trained.min_pce)],
        held_out=assessment.answers,
        curve=trained.curve,
        trials=trained.trials,
        ran=trained.ran,
    )
    return StoredModel.write(case, trained.weights, record)
