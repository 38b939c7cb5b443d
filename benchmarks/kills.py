"""Kill a triage at random moments, run it again, and compare with one that was left alone.

Every other kill hits a run that adds the photos to a case whose first pool is offline.
"""

import argparse
import random
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from simulated_pool import DecodeCounter, Pool, triage_command

from cgap_jobs.execution.runner import InProcess
from cgap_jobs.triaging.extraction import batch_size

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
GRACE_SECONDS = 60
FIRST_PHOTOS = 100


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_for_decodes(run: subprocess.Popen, counter: DecodeCounter, count: int) -> None:
    while counter.count() < count and run.poll() is None:
        time.sleep(0.02)


def kill(run: subprocess.Popen) -> int:
    """Kills the command's own process, and counts those of its others that outlive it."""
    children = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    deadline = time.monotonic() + GRACE_SECONDS
    while (children := list(filter(is_running, children))) and time.monotonic() < deadline:
        time.sleep(0.1)
    for child in children:
        child.kill()
    return len(children)


class Trial:
    """One command on a copy of the case `start`, or on a new case, and its undisturbed results."""

    def __init__(
        self,
        command: list[str],
        case: Path,
        start: Path | None,
        counter: DecodeCounter,
        photos: int,
    ) -> None:
        self.command, self.case, self.start = command, case, start
        self.counter, self.photos = counter, photos
        before = counter.count()
        with self._begin() as run:
            wait_for_decodes(run, counter, before + photos)
            read = time.monotonic()
        if run.returncode:
            raise SystemExit(f"failed: {' '.join(command)}")
        self.after_reading, self.decodes = time.monotonic() - read, counter.count() - before
        self.expected = self._results()

    def killed_at(self, share: float) -> bool | None:
        """Whether it recovers; None if it finished first. Reading ends at a `share` of 1."""
        before, runner = self.counter.count(), InProcess()
        with self._begin() as run:
            wait_for_decodes(run, self.counter, before + int(min(share, 1) * self.photos))
            with suppress(subprocess.TimeoutExpired):
                run.wait(2 * max(share - 1, 0) * self.after_reading)
                return None
            orphans = kill(run)
        done = self.counter.count() - before
        subprocess.run(self.command, check=True, env=self.counter.environment, **QUIET)
        again = self.counter.count() - before - self.decodes
        allowed = runner.workers * batch_size(self.photos, runner)
        same = self._results() == self.expected
        print(
            f"{'adding' if self.start else 'new   '} killed after {done:4} decodes: "
            f"{again:3} done again ({allowed} allowed), {orphans} orphans, same results: {same}",
            flush=True,
        )
        return same and again <= allowed and not orphans

    def _begin(self) -> subprocess.Popen:
        shutil.rmtree(self.case, ignore_errors=True)
        if self.start:
            shutil.copytree(self.start, self.case)
        return subprocess.Popen(self.command, env=self.counter.environment, **QUIET)

    def _results(self) -> list[bytes]:
        names = "results.csv", "runs/0001/results.csv"
        return [(self.case / name).read_bytes() for name in names]


def case_with_an_offline_pool(scratch: Path, folder: Path, known: Path, ray: str) -> Path:
    (first := scratch / "first").mkdir()
    for file in sorted(folder.iterdir())[:FIRST_PHOTOS]:
        shutil.copy(file, first)
    subprocess.run(triage_command([first], known, scratch / "start", ray), check=True, **QUIET)
    shutil.rmtree(first)
    return scratch / "start"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="where the photos are kept between runs")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--photos", type=int, default=500)
    parser.add_argument("--ray", default="off")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    pool, rng = Pool(options.scratch.resolve(), cameras=30), random.Random(options.seed)
    folders = pool.folders(options.photos)
    with tempfile.TemporaryDirectory(dir=pool.scratch) as scratch:
        case, counter = Path(scratch) / "case", DecodeCounter(Path(scratch) / "counter")
        command = triage_command(folders, pool.known, case, options.ray)
        photos = sum(len(list(folder.iterdir())) for folder in folders)
        start = case_with_an_offline_pool(Path(scratch), folders[0], pool.known, options.ray)
        trials = [Trial(command, case, one, counter, photos) for one in (start, None)]

        passes: list[bool] = []
        while len(passes) < options.kills:
            # Drawn over the work, not the clock, or most would fall while Python starts.
            passed = trials[len(passes) % 2].killed_at(rng.uniform(0, 1.5))
            passes += [] if passed is None else [passed]
    print(f"{sum(passes)} of {len(passes)} passed")
    raise SystemExit(not all(passes))


if __name__ == "__main__":
    main()
