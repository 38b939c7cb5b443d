"""Run one step over many batches. The step does not know where it runs."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

from cgap_jobs.execution.interface import SEARCHES_PER_GPU, Item, Result, Runner
from cgap_jobs.threads import map_ahead

# Below this many photos to read, starting Ray costs more than it gains.
RAY_FROM_PHOTOS = 5000
SEARCHES_PER_READ = 4


class InProcess:
    """Threads suffice, as decoders, kernels and FAISS all free the GIL."""

    name = "in process"

    def __init__(self) -> None:
        usable = getattr(os, "sched_getaffinity", None)
        self.workers = len(usable(0)) if usable else os.cpu_count() or 1

    def map(self, step: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if len(items) == 1:
            yield step(items[0])
            return

        libraries = ThreadpoolController()

        def run_alone(item: Item) -> Result:
            with libraries.limit(limits=1, user_api="openmp"):
                return step(item)

        yield from map_ahead(run_alone, items, threads=self.workers, ahead=4 * self.workers)

    def on_other_nodes(self, step: Callable[[], object]) -> None:
        """There are none."""

    def on_gpus(self, steps_per_gpu: int = SEARCHES_PER_GPU) -> Runner:
        return self


def job_size(new: int, stored: int) -> int:
    """The size of a triage for `open_runner`: a photo in the index costs only a search."""
    return new + stored // SEARCHES_PER_READ


@contextmanager
def open_runner(ray: str, photos: int) -> Iterator[Runner]:
    """`ray` is "auto", "off", "local" or a cluster's address; `photos` is the size of the job."""
    if ray == "off" or (ray == "auto" and photos < RAY_FROM_PHOTOS):
        yield InProcess()
        return
    from cgap_jobs.execution.ray_session import ray_session

    with ray_session("local" if ray == "auto" else ray):
        from cgap_jobs.execution.ray_tasks import warm_workers

        # The workers import Ray Data while this process does.
        warm_workers()
        from cgap_jobs.execution.ray_data import OnRay

        yield OnRay()
