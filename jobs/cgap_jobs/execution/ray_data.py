"""Steps on Ray Data."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import ray
import ray.data

from cgap.errors import CgapError
from cgap_jobs.execution.runner import Item, Result


class OnRay:
    name = "on Ray"

    def __init__(self) -> None:
        self.workers = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.print_on_execution_start = False
        context.execution_options.preserve_order = True
        logging.getLogger("ray.data").setLevel(logging.ERROR)

    def map(self, step: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if not items:
            return
        # Items and results are this run's own objects, passed between its own workers.
        rows = [{"item": pickle.dumps(item)} for item in items]
        dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
        for row in dataset.map(partial(_run, step=step), num_cpus=1).iter_rows():
            result = pickle.loads(row["result"])
            if isinstance(result, CgapError):
                raise result
            yield result


def _run(row: dict[str, bytes], step: Callable[[Any], Any]) -> dict[str, bytes]:
    try:
        result = step(pickle.loads(row["item"]))
    except CgapError as error:
        result = error
    return {"result": pickle.dumps(result)}
