"""Search stored residuals against 10 cameras as a triage does, beside prnu-python's `aligned_cc`.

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
from itertools import chain
from pathlib import Path

import numpy as np
import psutil
from peer import load_peer
from watching import peak_memory

from cgap.index.proposals import any_scale, screen
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import TURNS, aligned
from cgap.pipeline import case_thresholds
from cgap.residuals.grid import turned
from cgap.residuals.photo import Photo
from cgap.residuals.quantising import Quantised
from cgap.residuals.residual import FINE_BITS, Residual
from cgap.residuals.traces import FAMILIES
from cgap.verdicts.examination import ROUGH_FOR_CAMERAS, SHORTLIST_OF_CAMERAS
from cgap.verdicts.packing import pack_fingerprints, unpack_fingerprints
from cgap_jobs.case.folder import GALLERY, Case
from cgap_jobs.case.index import Record, exceeds_memory, load_photos, write_shard
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.storage import FileInfo
from cgap_jobs.triaging.extraction import LARGEST_SHARD

CAMERAS = 10
PEER_BATCH_BYTES = 1 << 28
PEER_BATCHES = 8
# From memory, both sides get the best of so many runs.
REPEATS = 6
# So many residuals stay in the file cache of a small machine.
CACHED_BYTES = 4e9

Match = tuple[str, int, int]  # path, camera, turn
Shortlist = tuple[int, float]  # the most rough scores that are made exact, and the least score
AS_IN_TRIAGE, EVERY_PAIR = (SHORTLIST_OF_CAMERAS, ROUGH_FOR_CAMERAS), (CAMERAS * TURNS, -np.inf)


class Residuals:
    def __init__(self, width: int, height: int) -> None:
        self.size, self.rng = (width, height), np.random.default_rng(0)
        self.template = Residual.of(self.rng.normal(128, 3, (height, width)).astype(np.uint8))
        frame = self.template.frame
        self.turns = [transform.rotation for transform in aligned(frame, frame)]
        self.patterns = [self.noise() for _ in range(CAMERAS)]

    def noise(self) -> np.ndarray:
        return self.rng.standard_normal(self.template.frame.shape, np.float32)

    def photo(self, path: str, values: np.ndarray, bits: int | None = None) -> Photo:
        bits = bits or self.template.bits
        residual = replace(self.template, bits=bits, **Quantised.of(values, bits)._asdict())
        traces = np.zeros(sum(FAMILIES.values()), np.float16)
        return Photo(path, "0" * 64, *self.size, residual, traces)

    def planted(self, number: int, score: float) -> Photo:
        pattern = turned(self.patterns[number % CAMERAS], self.rng.choice(self.turns))
        return self.photo(f"planted/{number}", self.noise() + pattern * (score / pattern.size**0.5))

    def fingerprints(self) -> list[Fingerprint]:
        return [
            Fingerprint.of(self.photo("", pattern, FINE_BITS), f"camera{number}")
            for number, pattern in enumerate(self.patterns)
        ]


def store(case: Case, photos: Sequence[Photo]) -> bytes:
    """The shard's records, pickled as they go to a worker."""
    records = write_shard(case, ((FileInfo(photo.path, 0, "1"), photo) for photo in photos))
    return pickle.dumps(records)


@cache
def fingerprints_of(case: Case) -> list[Fingerprint]:
    return unpack_fingerprints(case.read(GALLERY))[0]


def matches(
    case: Case, threshold: float, shortlist: Shortlist, uncached: bool, shard: bytes
) -> set[Match]:
    most, least = shortlist
    records: list[Record] = pickle.loads(shard)
    seekers = [Fingerprint.of(photo) for photo in load_photos(case, records, uncached=uncached)]
    screenings = screen(seekers, fingerprints_of(case), any_scale, most=most, least=least)
    return {
        (record.path, query.place, query.transform.rotation)
        for record, screening in zip(records, screenings, strict=True)
        for query, _ in screening.above(threshold)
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
    parser.add_argument("--photos", type=int, default=1_000_000)
    parser.add_argument("--size", type=int, nargs=2, default=[256, 256], help="of the photos")
    parser.add_argument("--planted", type=int, default=4096)
    parser.add_argument("--peer", type=Path, metavar="FOLDER", help="a checkout of prnu-python")
    options = parser.parse_args()

    residuals, workers = Residuals(*options.size), InProcess().workers
    threshold = case_thresholds(options.photos, CAMERAS).match
    impostors = [residuals.photo("", residuals.noise()) for _ in range(LARGEST_SHARD)]
    size = len(impostors[0].residual.to_bytes()) + impostors[0].traces.nbytes
    options.scratch.mkdir(parents=True, exist_ok=True)
    if options.photos * size > 0.9 * shutil.disk_usage(options.scratch).free:
        raise SystemExit(
            f"{options.photos * size / 1e9:.0f} GB is too much; lower --size or --photos"
        )

    def shards(count: int, make: Callable[[int], Photo]) -> Iterator[bytes]:
        for first in range(0, count, LARGEST_SHARD):
            yield store(case, [make(n) for n in range(first, min(first + LARGEST_SHARD, count))])

    def plant(number: int) -> Photo:
        score = threshold * residuals.rng.uniform(0.9, 1.4)
        return residuals.planted(number, score)

    def repeat(number: int) -> Photo:
        return replace(impostors[number % LARGEST_SHARD], path=f"impostor/{number}")

    def timed(shards: Sequence[bytes]) -> tuple[set[Match], float]:
        uncached = exceeds_memory(chain.from_iterable(map(pickle.loads, shards)))
        step = partial(matches, case, threshold, AS_IN_TRIAGE, uncached)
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
        case.write(GALLERY, pack_fingerprints(residuals.fingerprints()))
        planted = list(shards(options.planted, plant))
        everything = [*planted, *shards(options.photos - options.planted, repeat)]
        every_pair = partial(matches, case, threshold, EVERY_PAIR, False)
        exact = set(chain.from_iterable(processes.map(every_pair, planted)))
        cached = everything[-int(CACHED_BYTES / size / LARGEST_SHARD) - 1 : -1]
        quickest = min(timed(cached)[1] for _ in range(REPEATS))
        from_memory = len(cached) * LARGEST_SHARD * CAMERAS / quickest
        read_before = psutil.disk_io_counters().read_bytes
        with peak_memory(os.getpid()) as peak:
            found, seconds = timed(everything)
        read = psutil.disk_io_counters().read_bytes - read_before
        ours = options.photos * CAMERAS / seconds, from_memory
        values = residuals.patterns[0].size
        print(f"Simulated: {options.photos:,} residuals of {values:,} values, {size:,} bytes each")
        print(f"{seconds:.1f} s on {workers} cores, {read / 1e9:.1f} GB read from disk")
        print(f"Peak memory {max(peak) / 1e9:.2f} GB")
        print(
            f"Kept {len(found & exact)} of {len(exact)} exact matches; {len(found - exact)} others"
        )
        print(f"Photo-camera pairs a second, at {len(residuals.turns)} turns: {describe(ours)}")
        if options.peer:
            theirs = peer_rates(options.peer, residuals, Path(scratch))
            print(f"prnu-python, at one turn: {describe(theirs)}")
            print(f"Ratio: {describe(np.divide(ours, theirs), '.1f')}")


def describe(rates: Sequence[float], form: str = ",.0f") -> str:
    return f"{rates[0]:{form}} from disk, {rates[1]:{form}} from memory"


if __name__ == "__main__":
    main()
