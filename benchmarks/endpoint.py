"""Time `cgap serve` beside the same work in process, and beside prnu-python.

PHOTOS holds `crops` (one folder for each known camera) and `originals` (the requests).
"""

import argparse
import http.client
import io
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

import cgap_jobs
from cgap.residuals.photo import measure

PEER_SIDE = 512  # of the crops, and so of the peer's fingerprints


@contextmanager
def running_server(case: Path) -> Iterator[tuple[psutil.Popen, str]]:
    """The process of `cgap serve`, and its host and port."""
    command = [sys.executable, "-m", "cgap_jobs", "serve", str(case), "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = next((line for line in server.stdout if line.startswith("Serving")), "")
            if not line:
                sys.exit("cgap serve did not start")
            yield server, line.rpartition("http://")[2].split()[0]
        finally:
            if server.poll() is None:
                server.terminate()


def post(
    address: str, body: bytes, path: str = "/v1/identify", headers: Mapping[str, str] | None = None
) -> tuple[http.client.HTTPResponse, bytes]:
    with closing(http.client.HTTPConnection(address, timeout=300)) as connection:
        connection.request("POST", path, body, headers or {})
        response = connection.getresponse()
        return response, response.read()


def peer_identifier(folder: Path, known: Sequence[Path], references: int) -> Callable[[bytes], int]:
    """prnu-python's answer: the best camera and turn at zero shift, and then its PCE."""
    from peer import load_peer

    prnu: Any = load_peer(folder)

    def centre(data: bytes) -> np.ndarray:
        pixels = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
        return prnu.cut_ctr(pixels, (PEER_SIDE, PEER_SIDE, 3))

    fingerprints = [
        prnu.extract_multiple_aligned(
            [centre(file.read_bytes()) for file in sorted(camera.iterdir())[:references]],
            processes=1,
        )
        for camera in known
    ]

    def identify(data: bytes) -> int:
        residual = prnu.extract_single(centre(data))
        turns = np.stack([np.rot90(residual, turn) for turn in range(4)])
        scores = prnu.aligned_cc(np.stack(fingerprints), turns)["ncc"]
        camera, turn = np.unravel_index(scores.argmax(), scores.shape)
        prnu.pce(prnu.crosscorr_2d(fingerprints[camera], turns[turn]))
        return int(camera)

    return identify


def report(
    name: str, work: Callable[[bytes], object], files: list[bytes], clients: int = 1
) -> float:
    """Prints the figures and returns the median, in milliseconds."""

    def milliseconds(data: bytes) -> float:
        start = time.perf_counter()
        work(data)
        return 1000 * (time.perf_counter() - start)

    work(files[0])
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        p50, p99 = np.percentile(list(pool.map(milliseconds, files)), [50, 99])
    rate = len(files) / (time.perf_counter() - start)
    print(f"{name:<22} p50 {p50:7.1f} ms   p99 {p99:7.1f} ms   {rate:6.1f} requests a second")
    return float(p50)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("--peer", type=Path, metavar="FOLDER", help="a checkout of prnu-python")
    parser.add_argument("--cameras", type=int, help="default: all")
    parser.add_argument("--references", type=int, default=5)
    parser.add_argument("--requests", type=int, help="photos in a round; default: all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--clients", type=int, default=8)
    options = parser.parse_args()
    known = sorted(filter(Path.is_dir, (options.photos / "crops").iterdir()))[: options.cameras]
    originals = sorted(options.photos.glob("originals/*/*"))[: options.requests]
    files = [file.read_bytes() for file in originals]
    megabytes = np.median([len(file) for file in files]) / 1e6
    print(f"{len(known)} cameras; {len(files)} photos, median {megabytes:.1f} MB")

    with tempfile.TemporaryDirectory() as scratch:
        case, references = Path(scratch) / "case", Path(scratch) / "known"
        for camera in known:
            (references / camera.name).mkdir(parents=True)
            for file in sorted(camera.iterdir())[: options.references]:
                (references / camera.name / file.name).write_bytes(file.read_bytes())
        cgap_jobs.triage(references / known[0].name, case, known=references)
        identifier = cgap_jobs.Identifier(case)

        def in_process(data: bytes) -> str:
            return identifier.judge([measure(data)], [data])[0].verdict

        verdicts = {data: in_process(data) for data in files}
        rounds = files * options.rounds
        local = report("in process", in_process, rounds)
        with running_server(case) as (_, address):

            def ask(data: bytes) -> None:
                assert json.loads(post(address, data)[1])["verdict"] == verdicts[data]

            served = report("endpoint, 1 client", ask, rounds)
            report(f"endpoint, {options.clients} clients", ask, rounds, options.clients)
    print(f"endpoint p50 {served:.1f} ms; 1.5 x in process + 30 ms is {1.5 * local + 30:.1f} ms")
    if options.peer:
        peer = report(
            "prnu-python", peer_identifier(options.peer, known, options.references), files
        )
        print(f"the endpoint takes {served / peer:.2f} of prnu-python's time")


if __name__ == "__main__":
    main()
