"""Search stored codes against 10 cameras, beside prnu-python's `aligned_cc`.

The residuals are Gaussian noise. Each shard is a real file of the index, but to make a million
quickly the impostors repeat one set, which costs the search the same. The share of matches kept
is measured on distinct residuals, planted around the threshold and stored in the same index.
"""

import argparse
import resource
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from pathlib import Path

import numpy as np
from peer import load_peer

from cgap.grouping.comparison import plain_score
from cgap.grouping.fingerprint import Fingerprint
from cgap.index.search import rough_scores, shortlist
from cgap.reading.window import SIDES
from cgap.residuals.cells import TURNS
from cgap.residuals.code import encode
from cgap.residuals.content import describe_content
from cgap.residuals.noise import split_noise
from cgap.residuals.photo import REFERENCE_BITS, Photo
from cgap.verdicts.enrolment import case_thresholds
from cgap.verdicts.scoring import SHORTLIST_OF_CAMERAS, rough_cut
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import Record, load_photos, write_shard
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.storage import FileInfo
from cgap_jobs.triaging.extraction import LARGEST_SHARD

CAMERAS = 10
MOST_DISK_BYTES = 40e9
PEER_BATCH_BYTES = 1 << 28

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
        code = encode(residual, self.content, bits=bits)
        return Photo(path, "0" * 64, self.side, self.side, code, np.zeros(1, np.float16))

    def planted(self, number: int, score: float) -> Photo:
        pattern = np.rot90(self.patterns[number % CAMERAS], self.rng.integers(TURNS))
        return self.photo(f"planted/{number}", self.noise() + pattern * (score / self.side))


def store(case: Case, photos: Sequence[Photo]) -> list[Record]:
    return write_shard(case, ((FileInfo(photo.path, 0, "1"), photo) for photo in photos))


def search(
    case: Case,
    cameras: list[Fingerprint],
    threshold: float,
    above: float,
    shard: list[Record],
    exact: bool = False,
) -> set[Match]:
    photos = [Fingerprint.of(photo) for photo in load_photos(case, shard)]
    rough = rough_scores([photo.signs for photo in photos], [camera.signs for camera in cameras])
    found = set()
    for record, photo, row in zip(shard, photos, rough, strict=True):
        short = shortlist(row, above=above, most=SHORTLIST_OF_CAMERAS)
        for place, turn in product(range(CAMERAS), range(TURNS)) if exact else short:
            if plain_score(photo, cameras[place], turn) >= threshold:
                found.add((record.path, place, turn))
        photo.release()
    return found


def peer_pairs_a_second(folder: Path, residuals: Residuals) -> float:
    """From memory and at one turn, in large batches: its best case."""
    aligned_cc, patterns = load_peer(folder).aligned_cc, np.stack(residuals.patterns)
    count = PEER_BATCH_BYTES // patterns[0].nbytes
    batch, times = np.stack([residuals.noise() for _ in range(count)]), []
    for first, second in [(batch, patterns), (patterns, batch)] * 2:
        started = time.perf_counter()
        aligned_cc(first, second)
        times.append(time.perf_counter() - started)
    return count * CAMERAS / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--codes", type=int, default=1_000_000)
    parser.add_argument("--side", type=int, choices=SIDES, default=256)
    parser.add_argument("--planted", type=int, default=4096)
    parser.add_argument("--peer", type=Path, metavar="FOLDER", help="a checkout of prnu-python")
    options = parser.parse_args()

    residuals = Residuals(options.side)
    threshold = case_thresholds(options.codes, CAMERAS).match
    cameras = [
        Fingerprint.of(residuals.photo("", pattern, REFERENCE_BITS))
        for pattern in residuals.patterns
    ]
    impostors = [residuals.photo("", residuals.noise()) for _ in range(LARGEST_SHARD)]
    disk = options.codes * len(impostors[0].code.to_bytes())
    options.scratch.mkdir(parents=True, exist_ok=True)
    if disk > min(MOST_DISK_BYTES, 0.9 * shutil.disk_usage(options.scratch).free):
        raise SystemExit(f"{disk / 1e9:.0f} GB is too much; lower --side or --codes")

    def shards(count: int, make: Callable[[int], Photo]) -> Iterator[list[Record]]:
        for first in range(0, count, LARGEST_SHARD):
            yield store(case, [make(n) for n in range(first, min(first + LARGEST_SHARD, count))])

    def plant(number: int) -> Photo:
        return residuals.planted(number, threshold * residuals.rng.uniform(0.9, 1.4))

    def repeat(number: int) -> Photo:
        return replace(impostors[number % LARGEST_SHARD], path=f"impostor/{number}")

    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        case = Case.at(scratch)
        planted = list(shards(options.planted, plant))
        everything = [*planted, *shards(options.codes - options.planted, repeat)]
        step, runner = partial(search, case, cameras, threshold, rough_cut(threshold)), InProcess()
        exact = set(chain.from_iterable(step(shard, exact=True) for shard in planted))
        started = time.perf_counter()
        found = set(chain.from_iterable(runner.map(step, everything)))
        seconds = time.perf_counter() - started

    rate = options.codes * CAMERAS / seconds
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"Simulated: {options.codes:,} codes of {options.side} px, {disk / 1e9:.1f} GB on disk")
    print(f"{seconds:.1f} s on {runner.workers} cores, peak memory {peak / 1e9:.2f} GB")
    print(f"{rate:,.0f} photo-camera pairs a second, each searched at {TURNS} turns")
    print(f"Kept {len(found & exact)} of {len(exact)} exact matches; {len(found - exact)} others")
    if options.peer:
        theirs = peer_pairs_a_second(options.peer, residuals)
        print(f"prnu-python: {theirs:,.0f} pairs a second at one turn, from memory")
        print(f"Ratio: {rate / theirs:.1f}, or {TURNS * rate / theirs:.1f} for the same turns")


if __name__ == "__main__":
    main()
