"""What a command costs over its whole process tree: time, CPU time and memory. Needs Linux."""

import ctypes
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import NamedTuple

import psutil

SAMPLE_SECONDS = 0.5
PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # user and system
    peak_gb: float


def tree_bytes(root: psutil.Process) -> int:
    """Proportional set sizes, so that a page which processes share counts once."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
    return total


@contextmanager
def peak_memory(pid: int) -> Iterator[list[int]]:
    """Samples of the bytes that a process and its children hold, taken during the block."""
    samples, done, root = [0], Event(), psutil.Process(pid)

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            samples.append(tree_bytes(root))

    Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def watch(command: list[str], environment: dict[str, str] | None = None) -> Cost:
    # A process's CPU time is counted once it is waited for, so adopt those that the command leaves.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise SystemExit("cannot adopt the command's processes")
    earlier = set(psutil.Process().children())
    before, started = _children_seconds(), time.perf_counter()
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as run,
        peak_memory(run.pid) as samples,
    ):
        if run.wait():
            raise SystemExit("the command failed")
    seconds = time.perf_counter() - started
    while orphans := set(psutil.Process().children()) - earlier:
        psutil.wait_procs(orphans)
    return Cost(seconds, _children_seconds() - before, max(samples) / 1e9)


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
