"""Real Ray Train and Ray Tune, each interrupted once, and traced from start to finish."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import cgap_jobs
from cgap.errors import CgapError
from cgap_jobs.case.folder import Case
from cgap_jobs.case.model import TRIALS, StoredModel
from cgap_jobs.execution.ray_session import ray_session
from simulated import read_rows
from tracing import assert_loopback_only, needs_strace, strace

PATIENCE = 900


@contextlib.contextmanager
def started(log, *arguments):
    """Yields the tracer, whose only child is the command."""
    command = [*strace(log), sys.executable, "-m", "cgap_jobs", *map(str, arguments)]
    with log.with_suffix(".out").open("w") as output:
        run = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
    try:
        yield run
    finally:
        if run.poll() is None:
            for process in [*run.children(recursive=True), run]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


def wait_for(run, log, find):
    deadline = time.monotonic() + PATIENCE
    while True:
        with contextlib.suppress(OSError, ValueError):  # a file that is being replaced
            if found := find():
                return found
        assert run.poll() is None, log.with_suffix(".out").read_text()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def train_workers(run):
    found = []
    for process in run.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "".join(process.cmdline()).startswith("ray::RayTrainWorker"):
                found.append(process)
    return found


@needs_strace
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_two_workers_resume_after_one_is_killed(own_case, tmp_path):
    log, state = tmp_path / "trace", tmp_path / "state"
    options = "--preset", "small", "--device", "cpu", "--steps", 100, "--workers", 2
    seen = {}

    def checkpoints():
        for curve in state.glob("*/checkpoint*/curve.json"):
            seen[curve.parent.name] = json.loads(curve.read_text())[-1][0]
        return seen

    with started(log, "train", own_case, *options, "--state", state) as run:
        wait_for(run, log, lambda: max(checkpoints().values(), default=0) >= 30)
        workers = train_workers(run)
        assert len(workers) == 2
        workers[0].kill()
        assert max(checkpoints().values()) < 100
        wait_for(run, log, lambda: checkpoints() and set(train_workers(run)) - set(workers))
        wait_for(run, log, lambda: 100 in checkpoints().values() or not any(state.iterdir()))
        assert run.wait(PATIENCE) == 0, log.with_suffix(".out").read_text()

    assert list(seen.values()).count(10) <= 1, "it started again from the beginning"
    record = StoredModel.of(Case.open(own_case)).record
    assert [point.step for point in record.curve] == list(range(1, 101))
    assert record.ran == "on Ray Train (2 x cpu)"
    assert record.curve[-1].loss < record.curve[0].loss
    assert not any(state.iterdir())
    assert_loopback_only(log)


@needs_strace
def test_an_interrupted_search_resumes_and_stores_its_best_trial(own_case, tmp_path, monkeypatch):
    log, state, space = tmp_path / "trace", tmp_path / "state", tmp_path / "space.yaml"
    space.write_text(
        "trials: 5\nvariant: [none, SC]\ndepth: [1, 2]\nwidth: [8]\n"
        "learning_rate: {low: 1e-3, high: 1e-2}\nmin_pce: [0, 1e9]\n"
    )
    options = "--preset", "small", "--device", "cpu", "--steps", 60, "--space", space

    def reports():
        files = sorted(state.glob("*/*/result.json"))
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]

    with started(log, "tune", own_case, *options, "--state", state) as run:
        # Two run at once, so a third trial starts once one has ended.
        wait_for(run, log, lambda: len(list(state.glob("*/_trial_*"))) >= 3)
        run.children()[0].send_signal(signal.SIGINT)
        assert run.wait(PATIENCE) == 1
    assert "the search was interrupted" in log.with_suffix(".out").read_text()
    assert StoredModel.of(Case.open(own_case)) is None
    assert_loopback_only(log)
    finished = {report["loss"] for report in reports() if report["done"]}
    assert finished
    with ray_session("local", num_cpus=1):
        from ray import tune

        restored, restore = [], tune.Tuner.restore
        monkeypatch.setattr(
            tune.Tuner, "restore", lambda *a, **k: restored.append(a) or restore(*a, **k)
        )
        asked = cgap_jobs.TrainingOptions("small", "cpu", steps=60, state=str(state))
        summary = cgap_jobs.tune(own_case, asked, space=space)
        with pytest.raises(CgapError, match="too small: 3 workers each need 1 CPU"):
            cgap_jobs.train(own_case, cgap_jobs.TrainingOptions(device="cpu", workers=3))

    trials = summary.training.trials
    assert restored and len(trials) == 5
    assert finished <= {trial.loss for trial in trials}
    (best,) = [trial for trial in trials if trial.chosen]
    assert best.loss == min(trial.loss for trial in trials if trial.steps == 60)
    assert summary.training.architecture.variant == best.variant
    assert summary.training.recipe.learning_rate == best.learning_rate
    assert len(read_rows(own_case / StoredModel.of(Case.open(own_case)).files.name(TRIALS))) == 5
    report = (own_case / "report.html").read_text()
    assert 'id="trials"' in report and report.count("<circle") == 5
    assert not list(own_case.rglob("*.pkl"))
