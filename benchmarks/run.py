"""Time every feature, through the command and through Python, on a small and a large input.

The large pool is full-size real scenes with simulated fingerprints; the small one is 40 of them.
Commands are timed whole, start-up included. Python calls are timed in a warm process.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from endpoint import post, running_server
from full_size_pool import CAMERAS, KNOWN, write_pool
from PIL import Image
from residuals import peer_residual

import cgap_jobs

FEATURES = ("triage", "plain", "copies", "peer", "identify", "train", "evaluate", "endpoint")
SMALL, PEER_SAMPLE, STEPS = 40, 20, 50

Timing = tuple[str, Callable[[], object]]


def command(*arguments: object) -> None:
    words = [sys.executable, "-m", "cgap_jobs", *map(str, arguments)]
    subprocess.run(words, check=True, capture_output=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def linked(folder: Path, files: list[Path], *, by_camera: bool = False) -> Path:
    fresh(folder)
    for file in files:
        target = folder / (file.stem.partition("_")[2] if by_camera else "") / file.name
        target.parent.mkdir(parents=True, exist_ok=True)
        target.hardlink_to(file)
    return folder


def timings(feature: str, work: Path, files: list[Path], known: Path) -> Iterator[Timing]:
    pool, case, count = work / "pool", work / "case", len(files)
    if feature == "triage":
        yield "Python", partial(cgap_jobs.triage, pool, fresh(case), known=known)
        yield "command", partial(command, "triage", pool, "--known", known, "--out", fresh(case))
        yield "command, again", partial(command, "triage", pool, "--known", known, "--out", case)
    elif feature == "plain":
        options = ["--known", known, "--out", fresh(work / "plain"), "--no-second-look"]
        yield "command, --no-second-look", partial(command, "triage", pool, *options)
    elif feature == "identify":
        photos = files[: 1 if count <= SMALL else 100]
        yield f"command, {len(photos)} photos", partial(command, "identify", case, *photos)
        yield f"Python, {len(photos)} photos", partial(cgap_jobs.Identifier(case).identify, photos)
    elif feature == "train":
        trained = shutil.copytree(case, fresh(work / "trained"))
        yield f"command, {STEPS} steps", partial(command, "train", trained, "--steps", STEPS)
        # A fresh copy, or the same network's stored answers would be used again.
        trained = shutil.copytree(case, fresh(work / "trained"))
        options = cgap_jobs.TrainingOptions(steps=STEPS)
        yield f"Python, {STEPS} steps", partial(cgap_jobs.train, trained, options)
    elif feature == "evaluate":
        dataset, out = linked(work / "dataset", files[:400], by_camera=True), work / "evaluation"
        options = ["--shots", 1, "--draws", 1, "--method", "default", "--out", fresh(out)]
        title = f"1 draw of {len(files[:400])} photos"
        yield f"command, {title}", partial(command, "evaluate", dataset, *options)
        call = partial(cgap_jobs.evaluate, dataset, fresh(out), options={"shots": 1, "seeds": [0]})
        yield f"Python, {title}", call
    elif feature == "endpoint":
        with running_server(case) as (_, address):
            bodies = [file.read_bytes() for file in files[: 1 if count <= SMALL else 100]]
            post(address, bodies[0])
            yield f"{len(bodies)} requests", lambda: [post(address, body) for body in bodies]
    elif feature == "copies" and count <= SMALL:
        yield from copies(work, files, case)


def copies(work: Path, files: list[Path], case: Path) -> Iterator[Timing]:
    """Resized copies and crops, of known cameras' photos and of strangers'."""
    identifier = cgap_jobs.Identifier(case)
    edits = {
        "resized": lambda image: image.resize((2048, round(2048 * image.height / image.width))),
        "cropped": lambda image: image.crop((301, 57, image.width - 900, image.height - 400)),
    }
    for name, edit in edits.items():
        for owner, chosen in (("known", files[:KNOWN]), ("unknown", files[KNOWN:CAMERAS])):
            fresh(work / name).mkdir()
            for file in chosen:
                edit(Image.open(file)).save(work / name / file.name, quality=90)
            yield f"10 {name}, {owner} cameras", partial(identifier.identify, work / name)


def _peer_step(folder: Path, file: Path) -> None:
    peer_residual(folder, file.read_bytes())


def peer_seconds_per_photo(folder: Path, files: list[Path]) -> float:
    """Its residuals alone, on two processes: no fingerprints, search or start-up."""
    with ProcessPoolExecutor(2) as processes:
        list(processes.map(partial(_peer_step, folder), files[:2]))
        sample = files[:PEER_SAMPLE]
        return seconds(lambda: list(processes.map(partial(_peer_step, folder), sample))) / len(
            sample
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("originals", type=Path, help="one folder of full-size JPEGs per camera")
    parser.add_argument("work", type=Path, help="scratch space; the pool is kept between runs")
    parser.add_argument("--peer", type=Path, help="a checkout of prnu-python")
    parser.add_argument("--photos", type=int, nargs="+", default=[SMALL, 2000])
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=FEATURES)
    options = parser.parse_args()
    source, known = write_pool(options.work, options.originals, max(options.photos))
    for count in options.photos:
        files, work = sorted(source.iterdir())[:count], options.work / str(count)
        if not (work / "pool").exists():
            linked(work / "pool", files)
        print(f"{count:,} photos, mean {np.mean([f.stat().st_size for f in files]) / 1e6:.1f} MB")
        for feature in options.only:
            for title, call in timings(feature, work, files, known):
                print(f"  {feature:<9}{title:<34}{seconds(call):8.2f} s", flush=True)
        if options.peer and "peer" in options.only:
            projected = count * peer_seconds_per_photo(options.peer, files)
            print(f"  prnu-python, from {min(count, PEER_SAMPLE)} photos{projected:14.2f} s")


if __name__ == "__main__":
    main()
