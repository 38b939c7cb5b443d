"""Kill a triage at random moments, run it again, and compare with one that was left alone."""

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
        with subprocess.Popen(command, env=counter.environment, **QUIET) as run:
            wait_for_decodes(run, counter, photos)
            read = time.monotonic()
        after_reading, whole = time.monotonic() - read, counter.count()
        expected = (case / "results.csv").read_bytes()
        runner = InProcess()
        allowed = runner.workers * batch_size(photos, runner)
        print(f"{photos} photos, {whole} decodes; one shard per worker is {allowed} photos")

        passes = []
        while len(passes) < options.kills:
            shutil.rmtree(case)
            # Drawn over the work, not the clock, or most would fall while Python starts.
            before, share = counter.count(), rng.uniform(0, 1.5)
            with subprocess.Popen(command, env=counter.environment, **QUIET) as run:
                wait_for_decodes(run, counter, before + int(min(share, 1) * photos))
                with suppress(subprocess.TimeoutExpired):
                    run.wait(2 * max(share - 1, 0) * after_reading)
                    continue
                orphans = kill(run)
            done = counter.count() - before
            subprocess.run(command, check=True, env=counter.environment, **QUIET)
            again = counter.count() - before - whole
            same = (case / "results.csv").read_bytes() == expected
            passes.append(same and again <= allowed and not orphans)
            print(
                f"killed after {done:4} decodes: {again:3} done again, "
                f"{orphans} orphans, same results: {same}",
                flush=True,
            )
    print(f"{sum(passes)} of {len(passes)} passed")
    raise SystemExit(not all(passes))


if __name__ == "__main__":
    main()
