"""Work ahead in threads, by a bounded amount."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    step: Callable[[Item], Result], items: Sequence[Item], *, threads: int, ahead: int = 0
) -> Iterator[Result]:
    """Results in order, at most `ahead` of which, or one per thread, wait to be taken."""
    if len(items) == 1:
        yield step(items[0])
        return
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(step, item))
            if len(running) > (ahead or threads):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
