"""Photos a second from bytes to residuals, beside hashing and decoding alone, by GPU and by CPU."""

import argparse
import io
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image
from residuals import hash_and_decode

from cgap.gpu import extraction
from cgap.residuals.photo import measure


def simulated_jpeg(seed: int, width: int, height: int) -> bytes:
    """A smooth scene under noise."""
    random = np.random.default_rng(seed)
    scene = Image.fromarray(random.integers(60, 196, (12, 16, 3), dtype=np.uint8))
    pixels = np.asarray(scene.resize((width, height), Image.Resampling.BILINEAR))
    noisy = pixels + random.integers(13, size=(height, width, 1), dtype=np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(noisy).save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


def rates(works: Sequence[Callable[[], object]], processes: int, seconds: float) -> list[float]:
    """Calls a second of each work in turn, summed over processes that run it at the same time."""
    # CUDA does not survive a fork, so only the children may start it.
    context = multiprocessing.get_context("fork")
    gate, totals = context.Barrier(processes, timeout=300), context.Array("d", len(works))

    def worker() -> None:
        for number, work in enumerate(works):
            work()
            gate.wait()
            start, calls = time.perf_counter(), 0
            while time.perf_counter() - start < seconds:
                work()
                calls += 1
            ended = time.perf_counter()
            gate.wait()
            with totals.get_lock():
                totals[number] += calls / (ended - start)

    children = [context.Process(target=worker) for _ in range(processes)]
    for child in children:
        child.start()
    for child in children:
        child.join()
        assert child.exitcode == 0
    return list(totals[:])


def on_device(files: list[bytes], device: str, *, to_residuals: bool) -> None:
    """Without `to_residuals`, the same batches and threads stop at the decoded picture."""
    with nullcontext() if to_residuals else patch.object(extraction, "measured", lambda *_: None):
        extraction.measure_batch(files, [""] * len(files), device=device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", type=int, nargs=2, default=[4160, 3120])
    parser.add_argument("--photos", type=Path, help="a folder of real JPEGs to use instead")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--cores", type=int, default=os.cpu_count(), help="for the CPU's path")
    parser.add_argument("--processes", type=int, nargs="*", default=[3, 8], help="sharing the GPU")
    options = parser.parse_args()

    if options.photos:
        originals = [path.read_bytes() for path in sorted(options.photos.rglob("*.jpg"))]
    else:
        originals = [simulated_jpeg(seed, *options.size) for seed in range(2)]
    files = [originals[n % len(originals)] for n in range(options.batch)]
    measure(files[0])  # compiles the kernels once for all processes
    kind = "Real" if options.photos else "Simulated"
    print(f"{kind} JPEGs of {np.mean(list(map(len, files))) / 1e6:.2f} MB\n")
    print("| Path | Processes | Hash and decode | To residuals | Ratio |")
    print("| --- " * 5 + "|")

    def report(path: str, processes: int, works: list, photos: int) -> None:
        alone, whole = (photos * rate for rate in rates(works, processes, options.seconds))
        print(f"| {path} | {processes} | {alone:.0f} | {whole:.0f} | {whole / alone:.0%} |")

    if options.cores:
        works = [lambda f=f: list(map(f, originals)) for f in (hash_and_decode, measure)]
        report("CPU", options.cores, works, len(originals))
    for processes in options.processes:
        works = [partial(on_device, files, options.device, to_residuals=f) for f in (False, True)]
        report(f"PyTorch on {options.device}", processes, works, len(files))


if __name__ == "__main__":
    main()
