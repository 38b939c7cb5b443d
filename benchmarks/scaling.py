"""Simulated pools through the whole command: time, memory, matches, and a second run.

`--buffers` measures instead what the capped buffer of unlinked photos loses against all pairs.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import psutil
from simulated_pool import (
    KNOWN,
    DecodeCounter,
    Pool,
    describe_groups,
    describe_results,
    triage_command,
)

from cgap.grouping.linking import Linker
from cgap.residuals.photo import measure
from cgap.verdicts.enrolment import build_catalogue, case_thresholds, group_photos
from cgap.verdicts.findings import judge

SAMPLE_SECONDS = 0.5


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


def watch(command: list[str], environment: dict[str, str] | None = None) -> tuple[float, float]:
    """Seconds, and the peak of the whole process tree in GB."""
    started = time.perf_counter()
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as run,
        peak_memory(run.pid) as samples,
    ):
        if run.wait():
            raise SystemExit("the triage failed")
    return time.perf_counter() - started, max(samples) / 1e9


def whole_command(pool: Pool, sizes: list[int], ray: str, *, again: bool) -> None:
    times = []
    for size in sizes:
        with tempfile.TemporaryDirectory(dir=pool.scratch) as scratch:
            case = Path(scratch) / "case"
            command = triage_command(pool.folders(size), pool.known, case, ray)
            seconds, peak = watch(command)
            times.append(seconds)
            print(f"{seconds:.1f} s, peak {peak:.2f} GB, {describe_results(case)}", flush=True)
            if again:
                first = (case / "results.csv").read_bytes()
                counter = DecodeCounter(Path(scratch) / "counter")
                seconds, peak = watch(command, counter.environment)
                same = first == (case / "results.csv").read_bytes()
                print(
                    f"  second run: {seconds:.1f} s, peak {peak:.2f} GB, "
                    f"{counter.count()} pool files decoded, same results: {same}",
                    flush=True,
                )
    print(f"{sizes[-1] / sizes[0]:.0f}x the photos took {times[-1] / times[0]:.1f}x the time")


def against_all_pairs(pool: Pool, size: int, buffers: list[int]) -> None:
    files = [file for folder in pool.folders(size) for file in sorted(folder.iterdir())]
    photos = [measure(file.read_bytes(), str(file)) for file in files]
    thresholds = case_thresholds(len(photos), 0)
    for most in (*buffers, len(photos)):
        linker = Linker(thresholds.link, most_unlinked=most)
        group_photos(photos, linker)
        findings = judge(photos, build_catalogue(linker, [], thresholds))
        name = "all pairs" if most == len(photos) else f"buffer of {most}"
        print(f"{name}: {describe_groups({f.path: f.group for f in findings})}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="where the photos are kept between runs")
    parser.add_argument("--photos", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--cameras", type=int, default=210, help=f"the first {KNOWN} are known")
    parser.add_argument("--side", type=int, default=128)
    parser.add_argument("--ray", default="auto")
    parser.add_argument("--once", action="store_true", help="leave out the second runs")
    parser.add_argument("--buffers", type=int, nargs="+", help="caps, for the first of --photos")
    options = parser.parse_args()

    pool = Pool(options.scratch.resolve(), options.cameras, options.side)
    print(f"Simulated: {pool.cameras} cameras, {pool.side} px", flush=True)
    if options.buffers:
        against_all_pairs(pool, options.photos[0], options.buffers)
    else:
        whole_command(pool, options.photos, options.ray, again=not options.once)


if __name__ == "__main__":
    main()
