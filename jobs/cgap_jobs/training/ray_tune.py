"""A search on Ray Tune: Optuna proposes trials, and ASHA stops the weak ones early."""

import io
import logging
import math
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import optuna
import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from cgap.errors import CgapError
from cgap.hbsa.examples import Examples
from cgap.hbsa.record import Trial
from cgap.hbsa.training import Diverged
from cgap_jobs.training.cluster import most_at_once, worker_resources
from cgap_jobs.training.session import Plan, Session, Trained, read_saved
from cgap_jobs.training.space import SearchSpace, varied
from cgap_jobs.training.state import RETRIES, RunState

# A trial reports after each quarter of its steps, and may be stopped after the first or second.
STAGES = 4
# Optuna and ASHA learn from trials that have ended, so not all may start at once.
FEWEST_WAVES = 3


def search_on_ray(
    examples: Examples,
    plan: Plan,
    space: SearchSpace,
    state: RunState,
    advance: Callable[[int], None],
) -> Trained:
    """Goes on with the search in `state`, if there is one."""
    share = worker_resources(1, plan.device, most_threads=1)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    step = tune.with_resources(tune.with_parameters(_trial, examples=examples, plan=plan), share)
    if tune.Tuner.can_restore(state.location):
        tuner = tune.Tuner.restore(state.location, step, resume_errored=True)
    else:
        at_once = most_at_once(share, math.ceil(space.trials / FEWEST_WAVES))
        tuner = _new_search(step, space, plan.recipe.seed, at_once, state)
    _Ended.notify = lambda: advance(1)
    try:
        with redirect_stdout(io.StringIO()):  # Tune prints a banner even when told to be silent
            results = list(tuner.fit())  # type: ignore[call-overload]
    except tune.TuneError as error:
        raise state.failure(error) from error
    finally:
        _Ended.notify = None
    if errors := [result.error for result in results if result.error]:
        raise state.failure(errors[0])
    # Tune answers Ctrl-C by returning what it has.
    if sum(bool(result.metrics.get("done")) for result in results) < space.trials:
        raise CgapError("the search was interrupted; the same command goes on with it")
    results.sort(key=lambda result: result.metrics["timestamp"])
    complete = [result for result in results if result.metrics["complete"]]
    if not complete:
        raise CgapError("every trial diverged; lower the learning rates of the search space")
    best = min(complete, key=lambda result: result.metrics["loss"])
    trials = [_row(varied(plan, r.config), r.metrics, chosen=r is best) for r in results]
    with best.checkpoint.as_directory() as folder:
        min_pce = varied(plan, best.config).min_pce
        return Trained(*read_saved(folder), min_pce, f"on Ray Tune ({plan.device})", trials)


class _Ended(tune.Callback):
    """Tune pickles its callbacks, so the progress bar is kept on the class."""

    notify: Callable[[], None] | None = None

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        if _Ended.notify:
            _Ended.notify()


def _new_search(
    step: Any, space: SearchSpace, seed: int, at_once: int, state: RunState
) -> tune.Tuner:
    choices = {name: tune.choice(values) for name, values in space.choices.items()}
    ranges = {name: tune.loguniform(*bounds) for name, bounds in space.ranges.items()}
    return tune.Tuner(
        step,
        param_space=choices | ranges,
        tune_config=tune.TuneConfig(
            metric="loss",
            mode="min",
            num_samples=space.trials,
            search_alg=OptunaSearch(seed=seed % 2**32),
            scheduler=ASHAScheduler("stage", max_t=STAGES, grace_period=1, reduction_factor=2),
            max_concurrent_trials=at_once,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            name=state.name,
            storage_path=state.root,
            failure_config=tune.FailureConfig(RETRIES),
            checkpoint_config=tune.CheckpointConfig(num_to_keep=2),
            callbacks=[_Ended()],
            verbose=0,
        ),
    )


def _trial(point: dict[str, Any], examples: Examples, plan: Plan) -> None:
    torch.set_num_threads(1)
    plan = varied(plan, point)
    session = Session(examples, plan)
    session.resume(tune.get_checkpoint())
    trainer = session.trainer

    def report() -> None:
        found = examples.assess(trainer.network, plan.recipe)
        if not math.isfinite(found.loss):
            raise Diverged
        metrics = {
            "stage": STAGES * trainer.step // trainer.total_steps,
            "step": trainer.step,
            "complete": trainer.step == trainer.total_steps,
            "loss": found.loss,
            "accuracy": found.accuracy,
        }
        with tempfile.TemporaryDirectory() as folder:
            session.save(folder)
            tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))

    try:
        if trainer.step == trainer.total_steps:  # interrupted just as it ended
            report()
        for _ in session.stretches(STAGES):
            report()
    except Diverged:
        tune.report({"stage": STAGES, "step": trainer.step, "complete": False, "loss": math.inf})


def _row(plan: Plan, metrics: dict[str, Any], *, chosen: bool) -> Trial:
    shape = plan.architecture
    point = shape.variant, shape.depth, shape.width, plan.recipe.learning_rate, plan.min_pce
    loss = metrics["loss"] if math.isfinite(metrics["loss"]) else None
    return Trial(*point, metrics["step"], loss, metrics.get("accuracy"), chosen)
