"""Simulated 1080p clips at 10 Mbit/s: how many match five photos, and what a long one costs.

`matches` triages 5 s clips of several cameras. `cost` measures a one-minute clip.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from cgap.pipeline import triage_photos
from cgap.residuals.photo import measure
from cgap.simulation.camera import CameraModel, Shot
from cgap.simulation.clips import FRAMES_PER_SECOND, Take, encode

SIZE, BIT_RATE, REFERENCES = (1920, 1080), 10_000_000, 5
# The time leaves out start-up, which a decoder spends once. The memory does not.
MEASURE = """
import sys, time
from cgap.residuals.photo import measure_clip
for _ in range(2):
    started = time.process_time()
    with open(sys.argv[1], "rb") as stream:
        assert measure_clip(stream, "", "").residual
peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(f"{time.process_time() - started:.1f} s of CPU, {int(peak) / 1024:.0f} MiB")
"""


def takes(model: CameraModel, options: argparse.Namespace) -> Iterator[tuple[str, Take]]:
    stranger = CameraModel.random(model.seed + 1000, model.size).body(0)
    scene, length = 100 * model.seed, round(options.seconds * FRAMES_PER_SECOND)
    shape = SIZE, length, options.zoom
    yield "steady", Take(model.body(0), scene + 50, *shape)
    yield "stabilised", Take(model.body(0), scene + 51, *shape, stabilised=True)
    yield "second body", Take(model.body(1), scene + 52, *shape)
    yield "a reference's static scene", Take(stranger, scene, *shape, pan=False)


def matches(options: argparse.Namespace) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(options.first, options.first + options.cameras):
        model = CameraModel.random(seed, tuple(options.sensor))
        shots = (Shot(model.body(0), 100 * seed + number) for number in range(REFERENCES))
        known = [("a", measure(shot.jpeg(), str(shot.scene), reference=True)) for shot in shots]
        for kind, take in takes(model, options):
            data = encode(take.frames(), bit_rate=BIT_RATE, codec=options.codec)
            (finding,), _ = triage_photos([measure(data, kind)], known)
            counts[kind][finding.reason_code] += 1
            print(f"camera {seed}, {kind}: {finding.reason_code}, PCE {finding.pce}", flush=True)
    for kind, codes in counts.items():
        print(f"{kind}: {dict(codes)}")


def cost(options: argparse.Namespace) -> None:
    model = CameraModel.random(options.first, tuple(options.sensor))
    for kind, take in islice(takes(model, options), 2):
        frames = list(take.frames())
        minute = islice(cycle(frames + frames[::-1]), 60 * FRAMES_PER_SECOND)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "clip.mp4"
            file.write_bytes(encode(minute, bit_rate=BIT_RATE, codec=options.codec))
            spent = subprocess.check_output([sys.executable, "-c", MEASURE, file], text=True)
        print(f"one minute, {kind}: {spent.strip()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["matches", "cost"])
    parser.add_argument("--cameras", type=int, default=10)
    parser.add_argument("--first", type=int, default=0, help="the first camera's seed")
    parser.add_argument("--sensor", type=int, nargs=2, default=(2880, 2160))
    parser.add_argument("--zoom", type=float, default=1.1)
    parser.add_argument("--seconds", type=float, default=5, help="of distinct frames")
    parser.add_argument("--codec", choices=["libx264", "libx265"], default="libx264")
    options = parser.parse_args()
    {"matches": matches, "cost": cost}[options.what](options)


if __name__ == "__main__":
    main()
