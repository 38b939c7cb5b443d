"""CPU time from a photo's bytes to its stored residual, beside prnu-python on the whole frame."""

import argparse
import hashlib
import io
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from peer import load_peer
from PIL import Image

from cgap.reading.decoding import Picture, read_picture
from cgap.residuals.photo import measure


def peer_residual(folder: Path, data: bytes) -> np.ndarray:
    image = Image.open(io.BytesIO(data)).convert("RGB")
    return load_peer(folder).extract_single(np.asarray(image))


def stored_residual(data: bytes) -> bytes:
    photo = measure(data)
    return photo.residual.to_bytes() + photo.traces.tobytes() if photo.residual else b""


def hash_and_decode(data: bytes) -> Picture:
    hashlib.sha256(data).digest()
    return read_picture(data)


def cpu_milliseconds(work: Callable[[bytes], object], files: list[bytes]) -> float:
    work(files[0])
    start = time.process_time()
    for data in files:
        work(data)
    return 1000 * (time.process_time() - start) / len(files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of full-size JPEGs")
    parser.add_argument("--peer", type=Path, required=True, help="a checkout of prnu-python")
    parser.add_argument("--limit", type=int, help="most photos to use; default: all")
    options = parser.parse_args()
    files = [file.read_bytes() for file in sorted(options.photos.rglob("*.jpg"))[: options.limit]]
    floor, ours = (cpu_milliseconds(work, files * 3) for work in (hash_and_decode, stored_residual))
    peer = cpu_milliseconds(lambda data: peer_residual(options.peer, data), files)
    print(f"{len(files)} photos, mean {np.mean([len(data) for data in files]) / 1e6:.1f} MB")
    print(f"hashing and decoding  {floor:6.1f} ms")
    print(f"cgap                  {ours:6.1f} ms, {ours - floor:.1f} above that")
    print(f"prnu-python           {peer:6.1f} ms, {peer / ours:.1f}x cgap")


if __name__ == "__main__":
    main()
