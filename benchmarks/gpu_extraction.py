"""Photos a second from bytes to codes, beside hashing and decoding alone, on simulated JPEGs."""

import argparse
import io
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from PIL import Image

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


def rate(work: Callable[[Sequence[bytes]], object], batches: list, callers: int) -> float:
    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(work, batches[:callers]))
        start = time.perf_counter()
        for _ in pool.map(work, batches):
            pass
    return sum(map(len, batches)) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", type=int, nargs=2, default=[3648, 2736])
    parser.add_argument("--batch", type=int, default=extraction.FILES_AT_ONCE)
    parser.add_argument("--batches", type=int, default=16)
    parser.add_argument("--callers", type=int, default=3, help="threads that each pass batches")
    parser.add_argument("--shares", type=float, nargs="+", default=[0, 0.5, 0.63, 0.8, 1])
    options = parser.parse_args()

    originals = [simulated_jpeg(seed, *options.size) for seed in range(4)]
    # Bytes after the end marker vary the hash, which picks the decoder.
    files = [originals[n % 4] + n.to_bytes(4) for n in range(options.batch)]
    batches = [files] * options.batches
    expected = [measure(data).code.signs() for data in originals]
    decoder = extraction._decoder(options.device)

    def measured(batch: Sequence[bytes]) -> list:
        return extraction.measure_batch(batch, [""] * len(batch), device=options.device)

    print(f"Simulated JPEGs of {len(files[0]) / 1e6:.2f} MB on {options.device}")
    print(f"Samplings that nvJPEG takes: {list(decoder.repeats_chroma) if decoder else []}\n")
    print("| nvJPEG's share | Hash and decode | To codes | Ratio | Most signs changed |")
    print("| --- " * 5 + "|")
    for share in options.shares:
        extraction.NVJPEG_SHARE = share
        decode = partial(extraction.decode_batch, decoder=decoder)
        alone, whole = (rate(work, batches, options.callers) for work in (decode, measured))
        changed = max(
            np.unpackbits(photo.code.signs() ^ expected[n % 4]).mean()
            for n, photo in enumerate(measured(files))
        )
        print(f"| {share} | {alone:.0f} | {whole:.0f} | {whole / alone:.0%} | {changed:.4%} |")


if __name__ == "__main__":
    main()
