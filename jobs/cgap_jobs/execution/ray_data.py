"""Steps on Ray Data."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import ray
import ray.data

from cgap_jobs.execution.ray_tasks import (
    RETRIES,
    explained_failures,
    result_or_error,
    run_on_other_nodes,
    run_task,
    unwrap,
)
from cgap_jobs.execution.runner import SEARCHES_PER_GPU, Item, Result, Runner


class OnRay:
    name = "on Ray"

    def __init__(self, gpu_share: float = 0) -> None:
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
            if len(items) == 1:
                yield unwrap(ray.get(run_task.options(**self._needs).remote(step, items[0])))
            elif items:
                # Items and results are this run's own objects, passed between its own workers.
                rows = [{"item": pickle.dumps(item)} for item in items]
                dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
                done = dataset.map(partial(_run, step=step), max_retries=RETRIES, **self._needs)
                for row in done.iter_rows():
                    yield unwrap(pickle.loads(row["result"]))

    def on_other_nodes(self, step: Callable[[], object]) -> None:
        with explained_failures():
            run_on_other_nodes(step)

    def on_gpus(self, steps_per_gpu: int = SEARCHES_PER_GPU) -> Runner:
        return OnRay(1 / steps_per_gpu) if ray.cluster_resources().get("GPU") else self


def _run(row: dict[str, bytes], step: Callable[[Any], Any]) -> dict[str, bytes]:
    return {"result": pickle.dumps(result_or_error(step, pickle.loads(row["item"])))}
