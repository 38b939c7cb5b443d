"""Steps on Ray Data."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import ray
import ray.data

from cgap_jobs.execution.interface import SEARCHES_PER_GPU, Item, Result, Runner
from cgap_jobs.execution.ray_gpus import GpuWatch, Outcome, with_gpu_fault
from cgap_jobs.execution.ray_tasks import (
    RETRIES,
    explained_failures,
    result_or_error,
    run_on_other_nodes,
    run_task,
    unwrap,
)

WINDOW_BYTES = 1 << 24
# Workers wait for each other at the end of a window.
FEWEST_PER_WORKER = 16


class OnRay:
    name = "on Ray"

    def __init__(self, gpu_share: float = 0, gpus: GpuWatch | None = None) -> None:
        self._gpus = gpus or GpuWatch()
        self._needs: dict[str, Any] = {"num_cpus": 1, "num_gpus": gpu_share}
        self.workers = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.print_on_execution_start = False
        context.execution_options.preserve_order = True
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        # Ray Data has no other way yet to limit retries.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")

    def map(self, step: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        with explained_failures():
            for outcome in self._outcomes(partial(with_gpu_fault, step), items):
                yield self._gpus.result_of(outcome)

    def on_other_nodes(self, step: Callable[[], object]) -> None:
        with explained_failures():
            run_on_other_nodes(step)

    def on_gpus(self, steps_per_gpu: int = SEARCHES_PER_GPU) -> Runner:
        share = 1 / steps_per_gpu
        with explained_failures():
            return OnRay(share, self._gpus) if self._gpus.any_works(share) else self

    def _outcomes(
        self, step: Callable[[Item], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        if len(items) == 1:
            yield unwrap(ray.get(run_task.options(**self._needs).remote(step, items[0])))
            return
        for rows in _windows(items, self.workers):
            done = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
                partial(_run, step=step),
                max_retries=RETRIES,
                max_calls=0,  # Ray would otherwise start a process for each task that has a GPU
                **self._needs,
            )
            for row in done.iter_rows():
                yield unwrap(pickle.loads(row["result"]))


def _windows(items: Sequence[Item], workers: int) -> Iterator[list[dict[str, bytes]]]:
    """Ray Data holds all the input of a job, so a long one is cut into several."""
    rows, size = [], 0
    for item in items:
        # Items and results are this run's own objects, passed between its own workers.
        rows.append({"item": (data := pickle.dumps(item))})
        size += len(data)
        if size >= WINDOW_BYTES and len(rows) >= FEWEST_PER_WORKER * workers:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def _run(row: dict[str, bytes], step: Callable[[Any], Any]) -> dict[str, bytes]:
    return {"result": pickle.dumps(result_or_error(step, pickle.loads(row["item"])))}
