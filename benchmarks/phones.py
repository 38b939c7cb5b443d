"""CPU time for a real photo: decoding alone, a whole `cgap triage`, and prnu-python's residual.

FOLDER holds manifest.csv, with the columns file and camera. CPU time is user and system time,
children included. Needs Linux.
"""

import argparse
import csv
import random
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from peer import residual_seconds
from residuals import hash_and_decode
from simulated_pool import triage_command
from watching import Cost, watch

FORMATS = {"JPEG": (".jpg", ".jpeg"), "HEIC": (".heic", ".heif")}


class Shot(NamedTuple):
    path: Path
    camera: str
    megapixels: float
    decoding_seconds: float


def read_shots(folder: Path) -> list[Shot]:
    with (folder / "manifest.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(folder.resolve() / row["file"], row["camera"]) for row in csv.DictReader(file)]
    for path in {path.suffix.lower(): path for path, _ in rows}.values():
        hash_and_decode(path.read_bytes())  # loads each decoder
    shots = []
    for path, camera in rows:
        data, start = path.read_bytes(), time.process_time()
        pixels = hash_and_decode(data).luma.size
        shots.append(Shot(path, camera, pixels / 1e6, time.process_time() - start))
    return shots


def triage(shots: Sequence[Shot], references: int) -> Cost:
    """Each camera's first photos are its references, and at least its last is in the pool."""
    cameras = defaultdict(list)
    for shot in shots:
        cameras[shot.camera].append(shot)
    known = [shot for own in cameras.values() for shot in own[:-1][:references]]
    pool = [shot.path for shot in shots if shot not in known]
    with tempfile.TemporaryDirectory() as scratch:
        with (listing := Path(scratch) / "known.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("path", "camera"), *(shot[:2] for shot in known)])
        return watch(triage_command(pool, listing, Path(scratch) / "case", "auto"))


def peer_projection(shots: Sequence[Shot], options: argparse.Namespace) -> float:
    """Its CPU seconds for all of `shots`, from those for a megapixel of a sample."""
    sample = random.Random(options.seed).sample(shots, min(options.sample, len(shots)))
    seconds = residual_seconds(options.peer, [shot.path for shot in sample], options.peer_python)
    return seconds * sum(s.megapixels for s in shots) / sum(s.megapixels for s in sample)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--references", type=int, default=5, help="for each camera")
    parser.add_argument("--peer", type=Path, help="a checkout of prnu-python")
    parser.add_argument("--peer-python", default=sys.executable, help="the interpreter for it")
    parser.add_argument("--sample", type=int, default=4, help="its photos, of each format")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    shots = read_shots(options.folder)
    formats = {
        name: own
        for name, suffixes in FORMATS.items()
        if (own := [shot for shot in shots if shot.path.suffix.lower() in suffixes])
    }
    if not shots or sum(map(len, formats.values())) < len(shots):
        parser.error("the manifest must list JPEG and HEIC files, and no others")
    # Keeps compilation out of the figures.
    triage([shot for shot in shots if shot.camera == shots[0].camera], options.references)
    peer = {name: peer_projection(own, options) for name, own in formats.items() if options.peer}
    peer["All"] = sum(peer.values())

    print(f"CPU ms a photo, counting the references, {options.references} a camera\n")
    columns = ["Format", "Photos", "Mean MP", "Hash and decode", "Triage", "Its wall s", "Peak GB"]
    columns += ["prnu-python, projected", "Over triage"] * bool(options.peer)
    print("|", " | ".join(columns), "|\n" + "| --- " * len(columns) + "|")
    for name, own in (formats | {"All": shots}).items():
        cost, milliseconds = triage(own, options.references), 1000 / len(own)
        cells = [
            f"{name} | {len(own)} | {sum(shot.megapixels for shot in own) / len(own):.1f}",
            f"{milliseconds * sum(shot.decoding_seconds for shot in own):.0f}",
            f"{milliseconds * cost.cpu_seconds:.0f} | {cost.seconds:.1f} | {cost.peak_gb:.2f}",
        ]
        if options.peer:
            cells.append(f"{milliseconds * peer[name]:.0f} | {peer[name] / cost.cpu_seconds:.1f}x")
        print("|", " | ".join(cells), "|", flush=True)
    if options.peer:
        print(
            "\nprnu-python is `extract_single` over the whole frame, without decoding or search: a "
            f"projection by megapixels from up to {options.sample} photos of each format "
            f"(seed {options.seed})."
        )


if __name__ == "__main__":
    main()
