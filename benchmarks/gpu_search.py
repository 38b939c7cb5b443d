"""Millions of pairs a second for each search back end and block shape, copies included."""

import argparse
import timeit
from functools import partial
from itertools import product

import numpy as np

from cgap.gpu import dense_search, faiss_search
from cgap.gpu.availability import gpu_count
from cgap.residuals.grid import MOST_TILES, TILE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu leaves FAISS-GPU out")
    parser.add_argument("--bits", type=int, nargs="+", default=[512**2, MOST_TILES * TILE**2])
    parser.add_argument("--residuals", type=int, nargs="+", default=[16, 128, 512])
    parser.add_argument("--queries", type=int, nargs="+", default=[8, 40, 128, 512])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    back_ends = {
        "FAISS, CPU": faiss_search.on_cpu,
        f"int8 product, {options.device}": partial(dense_search.agreements, device=options.device),
    }
    if options.device != "cpu" and gpu_count():
        back_ends["FAISS, GPU"] = faiss_search.on_gpu
    random = np.random.default_rng(0)
    print("| Bits | Residuals | Queries |", " | ".join(back_ends), "|")
    print("| --- " * (3 + len(back_ends)) + "|")
    for length, *counts in product(options.bits, options.residuals, options.queries):
        bits = [random.integers(256, size=(n, length // 8), dtype=np.uint8) for n in counts]
        expected, rates = faiss_search.on_cpu(*bits), []
        for agreements in back_ends.values():
            np.testing.assert_array_equal(agreements(*bits), expected)  # doubles as the warm-up
            times = timeit.repeat(partial(agreements, *bits), number=1, repeat=options.repeats)
            rates.append(f"{expected.size / np.median(times) / 1e6:.2f}")
        print("|", " | ".join(map(str, (length, *counts, *rates))), "|")


if __name__ == "__main__":
    main()
