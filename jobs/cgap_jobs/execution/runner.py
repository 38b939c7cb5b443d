"""Run one step over many batches. The step does not know where it runs."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol, TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many photos to read, starting Ray costs more than it gains.
RAY_FROM_PHOTOS = 5000


class Runner(Protocol):
    name: str
    workers: int

    def map(self, step: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Results in the order of `items`. A `CgapError` in a step is raised as it is."""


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

        def run_alone(item: Item) -> Result:
            with threadpool_limits(1, "openmp"):
                return step(item)

        pool = ThreadPoolExecutor(self.workers)
        running: deque[Future[Result]] = deque()
        try:
            for item in items:
                running.append(pool.submit(run_alone, item))
                if len(running) > 4 * self.workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def open_runner(ray: str, photos: int) -> Iterator[Runner]:
    """`ray` is "auto", "off", "local" or a cluster's address; `photos` is the size of the job."""
    if ray == "off" or (ray == "auto" and photos < RAY_FROM_PHOTOS):
        yield InProcess()
        return
    from cgap_jobs.execution.ray_session import ray_session

    with ray_session("local" if ray == "auto" else ray):
        from cgap_jobs.execution.ray_data import OnRay

        yield OnRay()
