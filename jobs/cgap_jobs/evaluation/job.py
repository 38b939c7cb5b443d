"""Evaluate methods on a labelled set, from listing it to writing the tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache as memoise
from functools import partial
from os import PathLike
from typing import Any

from cgap.errors import CgapError
from cgap.evaluation.draws import draw
from cgap_jobs.case.folder import Case, Location
from cgap_jobs.evaluation.cache import Cache
from cgap_jobs.evaluation.dataset import Dataset, open_dataset
from cgap_jobs.evaluation.experiment import Experiment, plan
from cgap_jobs.evaluation.extraction import extract_shard, missing_features
from cgap_jobs.evaluation.outputs import write_outputs, write_scores
from cgap_jobs.evaluation.results import gather
from cgap_jobs.evaluation.trial import Datasets, Trial, run_trial
from cgap_jobs.execution.runner import InProcess, open_runner
from cgap_jobs.progress import progress_bar
from cgap_jobs.triaging.extraction import batch_size, in_batches
from cgap_jobs.triaging.visibility import check_nodes

# Judging a photo in a draw costs roughly this share of reading it, which `auto` goes by.
DRAW_WEIGHT = 0.1


def evaluate(
    dataset: Location,
    out: Location = "cgap-evaluation",
    *,
    options: Mapping[str, Any] | None = None,
    experiments: Location | Iterable[Location] = (),
    layout: str = "auto",
    recompute: Iterable[str] = (),
    device: str = "auto",
    ray: str = "auto",
    progress: bool = False,
) -> dict[str, Any]:
    """Write the tables to `out`, and return the object that `evaluation.json` holds.

    `options` are those of an experiment file, such as `{"method": "multi-ds", "shots": [1, 5]}`,
    and override the files in `experiments`. Finished work in `out` is reused, except that of the
    methods named in `recompute`.
    """
    files = [experiments] if isinstance(experiments, str | PathLike) else experiments
    planned = plan(files, options or {})
    cache = Cache(Case.at(out))
    photos = open_dataset(dataset, layout=layout, skip=cache.folder.location)
    protocols = [row.protocol for experiment in planned for row in experiment.rows]
    if any(p.label == "model" or p.siblings_unknown or p.one_device for p in protocols):
        photos = photos.with_models()
    chosen = [photos.only(each.heading.cameras.get(photos.layout)) for each in planned]
    trials = [_trials(*pair) for pair in zip(chosen, planned, strict=True)]
    with cache.writing():
        for method in [recompute] if isinstance(recompute, str) else recompute:
            cache.forget(method)
        distinct = {trial.name: trial for own in trials for trial in own}
        waiting = [trial for name, trial in distinct.items() if not cache.folder.has(name)]
        if waiting:
            _run(cache, {each.identity: each for each in chosen}, waiting, device, ray, progress)
        finished = list(zip(planned, trials, strict=True))
        evaluation = gather(cache, photos, finished)
        write_scores(cache, finished)
        write_outputs(cache.folder, evaluation)
    return evaluation


def _trials(photos: Dataset, experiment: Experiment) -> list[Trial]:
    draw_once = memoise(partial(draw, photos.samples))
    rows = dict.fromkeys(
        replace(row, protocol=row.protocol.within(photos.samples)) for row in experiment.rows
    )
    try:
        return [
            Trial(photos.identity, row, seed, draw_once(row.protocol, seed))
            for row in rows
            for seed in row.seeds
        ]
    except CgapError as error:
        raise CgapError(f"{experiment.heading.title} on {photos.location}: {error}") from error


def _run(
    cache: Cache, datasets: Datasets, trials: Sequence[Trial], device: str, ray: str, progress: bool
) -> None:
    wanted = missing_features(cache, (need for trial in trials for need in trial.needs(datasets)))
    size = len(wanted) + round(DRAW_WEIGHT * sum(len(trial.draw.test) for trial in trials))
    networks = [trial for trial in trials if trial.row.method.trains_network]
    with open_runner(ray, size) as runner:
        check_nodes(cache.folder, [file for file, _ in wanted], runner)
        with progress_bar("Features", len(wanted), show=progress) as advance:
            shards = in_batches(wanted, batch_size(len(wanted), runner))
            for count in runner.map(partial(extract_shard, cache), shards):
                advance(count)
        # Threads would share PyTorch's random state, and Ray's CPU tasks would crowd one GPU.
        in_turn = bool(networks) and (isinstance(runner, InProcess) or _uses_gpu(device))
        together = [t for t in trials if not (in_turn and t.row.method.trains_network)]
        step = partial(run_trial, cache, datasets, device)
        with progress_bar("Draws", len(trials), show=progress) as advance:
            for _ in runner.map(step, together):
                advance(1)
            for trial in networks if in_turn else []:
                step(trial)
                advance(1)


def _uses_gpu(device: str) -> bool:
    import torch

    return torch.cuda.is_available() if device == "auto" else device != "cpu"
