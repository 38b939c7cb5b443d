"""Progress bars, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    Task,
    TimeRemainingColumn,
)
from rich.text import Text


class RateColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{task.completed / task.elapsed:,.0f}/s" if task.elapsed else "")


Advance = Callable[[int], None]


@contextmanager
def progress_bar(title: str, total: int, *, show: bool) -> Iterator[Advance]:
    """Yields the function that advances the bar."""
    with progress_bars({title: total}, show=show) as (advance,):
        yield advance


@contextmanager
def progress_bars(totals: dict[str, int], *, show: bool) -> Iterator[list[Advance]]:
    """For steps that may overlap."""
    with Progress(
        "{task.description:<10}",
        BarColumn(),
        MofNCompleteColumn(),
        RateColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        disable=not (show and any(totals.values())),
        refresh_per_second=4,
    ) as progress:
        tasks = [progress.add_task(name, total=n, visible=bool(n)) for name, n in totals.items()]
        yield [partial(progress.advance, task) for task in tasks]
