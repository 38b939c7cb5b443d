"""Gather scored draws into the one object that all outputs are made from."""

from collections.abc import Sequence
from importlib.metadata import version
from statistics import mean
from typing import Any

from cgap.evaluation.figures import Figures, summarise
from cgap.evaluation.registry import DEFAULT
from cgap.evaluation.roc import roc
from cgap.evaluation.table import describe_options
from cgap_jobs.evaluation.cache import Cache
from cgap_jobs.evaluation.dataset import Dataset
from cgap_jobs.evaluation.experiment import Experiment, Row
from cgap_jobs.evaluation.trial import Trial

Scored = dict[Row, dict[int, Figures]]  # then by seed


def gather(
    cache: Cache, dataset: Dataset, experiments: Sequence[tuple[Experiment, Sequence[Trial]]]
) -> dict[str, Any]:
    """Where there is one row in all, its figures also stand at the top level."""
    tables: list[dict[str, Any]] = []
    unusable: dict[str, str] = {}
    for experiment, trials in experiments:
        scored: Scored = {trial.row: {} for trial in trials}
        for trial in trials:
            scored[trial.row][trial.seed] = figures = cache.folder.read_json(trial.name)
            unusable |= figures.pop("unusable")
            del figures["photos"]  # read again one row at a time, as all may not fit in memory
        heading = experiment.heading.model_dump(include={"title", "note"})
        summaries = [_summary(row, scored) | _curve(cache, row, trials) for row in scored]
        tables.append(heading | {"rows": summaries})
    rows = [row for table in tables for row in table["rows"]]
    return (rows[0] if len(rows) == 1 else {}) | {
        "cgap": version("cgap"),
        "dataset": {
            "location": dataset.location,
            "layout": dataset.layout,
            "photos": len(dataset.files),
            "devices": len({sample.camera for sample in dataset.samples}),
            "ignored_files": dataset.ignored,
            "unusable": dict(sorted(unusable.items())),
        },
        "experiments": tables,
    }


def _summary(row: Row, scored: Scored) -> dict[str, Any]:
    draws = [
        {"seed": seed} | {name: value for name, value in figures.items() if name != "confusion"}
        for seed, figures in scored[row].items()
    ]
    return {
        "method": row.name,
        "shots": row.protocol.shots,
        "options": row.options(),
        "settings": dict(row.protocol) | dict(row.degradation) | dict(row.method),
        **summarise(list(scored[row].values())),
        **_against_best_baseline(row, scored),
        "draws": draws,
    }


def _curve(cache: Cache, row: Row, trials: Sequence[Trial]) -> dict[str, Any]:
    return roc(photo for trial in trials if trial.row == row for photo in trial.photo_scores(cache))


def _against_best_baseline(row: Row, scored: Scored) -> dict[str, Any]:
    """The default's errors over those of the method that fares best on the draws they share."""
    rivals = []
    for other in scored if row.name == DEFAULT else ():
        seeds = scored[row].keys() & scored[other].keys()
        is_alike = (other.protocol, other.degradation) == (row.protocol, row.degradation)
        if other.name != DEFAULT and is_alike and seeds:
            ours, theirs = _error(scored[row], seeds), _error(scored[other], seeds)
            own = {k: v for k, v in other.options().items() if k not in row.options()}
            name = f"{other.name} {describe_options(own)}".strip()
            rivals.append((ours / theirs if theirs else float("inf"), name))
    ratio, best = max(rivals, default=(None, None))
    return {"error_ratio": None if ratio == float("inf") else ratio, "best_baseline": best}


def _error(draws: dict[int, Figures], seeds: set[int]) -> float:
    return mean(100 - draws[seed]["accuracy"] for seed in seeds)
