"""Search stored codes against 10 cameras as a triage does, beside prnu-python's `aligned_cc`.

The residuals are Gaussian noise. Each shard is a real file of the index, but to make a million
quickly the impostors repeat one set, which costs the search the same. The share of matches kept
is measured on distinct residuals, planted around the threshold and stored in the same index.
"""

import argparse
import multiprocessing
import os
import pickle
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import chain, product
from pathlib import Path

import numpy as np
import psutil
from peer import load_peer
from scaling import peak_memory

from cgap.grouping.comparison import plain_score
from cgap.grouping.fingerprint import Fingerprint
from cgap.reading.window import SIDES
from cgap.residuals.cells import TURNS
from cgap.residuals.code import encode
from cgap.residuals.content import describe_content
from cgap.residuals.noise import split_noise
from cgap.residuals.photo import REFERENCE_BITS, Photo
from cgap.residuals.traces import FAMILIES
from cgap.verdicts.catalogue import Catalogue, Entry
from cgap.verdicts.enrolment import case_thresholds
from cgap.verdicts.packing import pack_catalogue
from cgap.verdicts.searching import search
from cgap_jobs.case.folder import CATALOGUE, Case
from cgap_jobs.case.index import Record, exceeds_memory, load_codes, load_photos, write_shard
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.storage import FileInfo
from cgap_jobs.triaging.extraction import LARGEST_SHARD

CAMERAS = 10
PEER_BATCH_BYTES = 1 << 28
PEER_BATCHES = 8
# From memory, both sides get the best of so many runs.
REPEATS = 6
# So many codes stay in the file cache of a small machine.
CACHED_BYTES = 4e9

Match = tuple[str, int, int]  # path, camera, turn


class Residuals:
    def __init__(self, side: int) -> None:
        self.side, self.rng = side, np.random.default_rng(0)
        plane = (128 + 3 * self.noise()).astype(np.uint8)
        self.content = describe_content(plane, split_noise(plane).variance)
        self.patterns = [self.noise() for _ in range(CAMERAS)]

    def noise(self) -> np.ndarray:
        return self.rng.standard_normal((self.side, self.side), np.float32)

    def photo(self, path: str, residual: np.ndarray, bits: int | None = None) -> Photo:
        code, traces = encode(residual, self.content, bits=bits), sum(FAMILIES.values())
        return Photo(path, "0" * 64, self.side, self.side, code, np.zeros(traces, np.float16))

    def planted(self, number: int, score: float) -> Photo:
        pattern = np.rot90(self.patterns[number % CAMERAS], self.rng.integers(TURNS))
        return self.photo(f"planted/{number}", self.noise() + pattern * (score / self.side))

    def catalogue(self, photos: int) -> Catalogue:
        names = tuple(f"camera{number}" for number in range(CAMERAS))
        entries = [
            Entry(name, Fingerprint.of(self.photo("", own, REFERENCE_BITS), name), 1, 0, np.ones(1))
            for name, own in zip(names, self.patterns, strict=True)
        ]
        return Catalogue(names, entries, [], case_thresholds(photos, CAMERAS), None)


def store(case: Case, photos: Sequence[Photo]) -> bytes:
    """The shard's records, pickled as they go to a worker."""
    records = write_shard(case, ((FileInfo(photo.path, 0, "1"), photo) for photo in photos))
    return pickle.dumps(records)


catalogue_of = cache(Case.catalogue)


def matches(case: Case, uncached: bool, shard: bytes) -> set[Match]:
    records: list[Record] = pickle.loads(shard)
    catalogue = catalogue_of(case)
    scores = search(load_codes(case, records, uncached=uncached), catalogue).scores
    found = np.argwhere(scores >= catalogue.thresholds.match).tolist()
    return {(records[row].path, place, turn) for row, place, turn in found}


def exact_matches(case: Case, shard: bytes) -> set[Match]:
    catalogue = catalogue_of(case)
    return {
        (photo.path, place, turn)
        for photo in load_photos(case, pickle.loads(shard))
        for single in [Fingerprint.of(photo)]
        for place, turn in product(range(CAMERAS), range(TURNS))
        if plain_score(single, catalogue.entries[place].fingerprint, turn)
        >= catalogue.thresholds.match
    }


def out_of_cache(files: Sequence[Path]) -> None:
    for file in files:
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def peer_rates(folder: Path, residuals: Residuals, scratch: Path) -> tuple[float, float]:
    """Pairs a second from disk and from memory, at one turn and in large batches: its best case."""
    aligned_cc, patterns = load_peer(folder).aligned_cc, np.stack(residuals.patterns)
    count = PEER_BATCH_BYTES // patterns[0].nbytes
    batch, times = np.stack([residuals.noise() for _ in range(count)]), []
    for first, second in [(batch, patterns), (patterns, batch)] * (REPEATS // 2):
        started = time.perf_counter()
        aligned_cc(first, second)
        times.append(time.perf_counter() - started)
    files = [scratch / f"{number}.npy" for number in range(PEER_BATCHES)]
    for file in files:
        np.save(file, batch)
    out_of_cache(files)
    started = time.perf_counter()
    for file in files:
        aligned_cc(np.load(file), patterns)
    from_disk = (time.perf_counter() - started) / PEER_BATCHES
    return count * CAMERAS / from_disk, count * CAMERAS / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--codes", type=int, default=1_000_000)
    parser.add_argument("--side", type=int, choices=SIDES, default=256)
    parser.add_argument("--planted", type=int, default=4096)
    parser.add_argument("--peer", type=Path, metavar="FOLDER", help="a checkout of prnu-python")
    options = parser.parse_args()

    residuals, workers = Residuals(options.side), InProcess().workers
    catalogue = residuals.catalogue(options.codes)
    impostors = [residuals.photo("", residuals.noise()) for _ in range(LARGEST_SHARD)]
    size = len(impostors[0].code.to_bytes()) + impostors[0].traces.nbytes
    options.scratch.mkdir(parents=True, exist_ok=True)
    if options.codes * size > 0.9 * shutil.disk_usage(options.scratch).free:
        raise SystemExit(
            f"{options.codes * size / 1e9:.0f} GB is too much; lower --side or --codes"
        )

    def shards(count: int, make: Callable[[int], Photo]) -> Iterator[bytes]:
        for first in range(0, count, LARGEST_SHARD):
            yield store(case, [make(n) for n in range(first, min(first + LARGEST_SHARD, count))])

    def plant(number: int) -> Photo:
        score = catalogue.thresholds.match * residuals.rng.uniform(0.9, 1.4)
        return residuals.planted(number, score)

    def repeat(number: int) -> Photo:
        return replace(impostors[number % LARGEST_SHARD], path=f"impostor/{number}")

    def timed(shards: Sequence[bytes]) -> tuple[set[Match], float]:
        step = partial(
            matches, case, exceeds_memory(chain.from_iterable(map(pickle.loads, shards)))
        )
        started = time.perf_counter()
        found = set(chain.from_iterable(processes.map(step, shards, chunksize=8)))
        return found, time.perf_counter() - started

    # One process for each core, as on Ray.
    os.environ["OMP_NUM_THREADS"] = "1"
    with (
        tempfile.TemporaryDirectory(dir=options.scratch) as scratch,
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as processes,
    ):
        case = Case.at(scratch)
        case.write(CATALOGUE, pack_catalogue(catalogue))
        planted = list(shards(options.planted, plant))
        everything = [*planted, *shards(options.codes - options.planted, repeat)]
        exact = set(chain.from_iterable(processes.map(partial(exact_matches, case), planted)))
        cached = everything[-int(CACHED_BYTES / size / LARGEST_SHARD) - 1 : -1]
        quickest = min(timed(cached)[1] for _ in range(REPEATS))
        from_memory = len(cached) * LARGEST_SHARD * CAMERAS / quickest
        read_before = psutil.disk_io_counters().read_bytes
        with peak_memory(os.getpid()) as peak:
            found, seconds = timed(everything)
        read = psutil.disk_io_counters().read_bytes - read_before
        ours = options.codes * CAMERAS / seconds, from_memory
        print(f"Simulated: {options.codes:,} codes of {options.side} px, {size:,} bytes each")
        print(f"{seconds:.1f} s on {workers} cores, {read / 1e9:.1f} GB read from disk")
        print(f"Peak memory {max(peak) / 1e9:.2f} GB")
        print(
            f"Kept {len(found & exact)} of {len(exact)} exact matches; {len(found - exact)} others"
        )
        print(f"Photo-camera pairs a second, at {TURNS} turns: {describe(ours)}")
        if options.peer:
            theirs = peer_rates(options.peer, residuals, Path(scratch))
            print(f"prnu-python, at one turn: {describe(theirs)}")
            print(f"Ratio: {describe(np.divide(ours, theirs), '.1f')}")


def describe(rates: Sequence[float], form: str = ",.0f") -> str:
    return f"{rates[0]:{form}} from disk, {rates[1]:{form}} from memory"


if __name__ == "__main__":
    main()
