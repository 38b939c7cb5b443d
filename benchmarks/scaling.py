"""Simulated pools through the whole command: time, memory, matches, and a second run.

`--buffers` measures instead what the capped buffer of unlinked photos loses against all pairs.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

from simulated_pool import (
    KNOWN,
    DecodeCounter,
    Pool,
    describe_groups,
    describe_results,
    triage_command,
)
from watching import watch

from cgap import pipeline
from cgap.clustering.clusters import Clustering
from cgap.residuals.photo import measure


def whole_command(pool: Pool, sizes: list[int], ray: str, *, again: bool) -> None:
    times = []
    for size in sizes:
        with tempfile.TemporaryDirectory(dir=pool.scratch) as scratch:
            case = Path(scratch) / "case"
            command = triage_command(pool.folders(size), pool.known, case, ray)
            seconds, _, peak = watch(command)
            times.append(seconds)
            disk = sum(file.stat().st_size for file in case.rglob("*")) / 1e9
            print(
                f"{seconds:.1f} s, peak {peak:.2f} GB, case {disk:.3f} GB, "
                f"{describe_results(case)}",
                flush=True,
            )
            if again:
                first = (case / "results.csv").read_bytes()
                counter = DecodeCounter(Path(scratch) / "counter")
                seconds, _, peak = watch(command, counter.environment)
                same = first == (case / "results.csv").read_bytes()
                print(
                    f"  second run: {seconds:.1f} s, {seconds / times[-1]:.1%} of the first, "
                    f"peak {peak:.2f} GB, {counter.count()} pool files decoded, "
                    f"same results: {same}",
                    flush=True,
                )
    if len(sizes) > 1:
        print(f"{sizes[-1] / sizes[0]:.0f}x the photos took {times[-1] / times[0]:.1f}x the time")


def against_all_pairs(pool: Pool, size: int, buffers: list[int]) -> None:
    files = [file for folder in pool.folders(size) for file in sorted(folder.iterdir())]
    photos = [measure(file.read_bytes(), str(file)) for file in files]
    for most in (*buffers, len(photos)):
        with patch.object(pipeline, "Clustering", partial(Clustering, most_unlinked=most)):
            findings, _ = pipeline.triage_photos(photos)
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

    options.scratch.mkdir(parents=True, exist_ok=True)
    pool = Pool(options.scratch.resolve(), options.cameras, options.side)
    print(f"Simulated: {pool.cameras} cameras, {pool.side} px", flush=True)
    if options.buffers:
        against_all_pairs(pool, options.photos[0], options.buffers)
    else:
        whole_command(pool, options.photos, options.ray, again=not options.once)


if __name__ == "__main__":
    main()
