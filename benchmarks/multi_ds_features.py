"""Measure the CPU time of the Multi-DS features on the central 256 px of a folder's photos."""

import argparse
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cgap.errors import CgapError
from cgap.methods.cfa import cfa_features
from cgap.methods.features import multi_ds_features
from cgap.methods.lbp import lbp_features
from cgap.methods.ncc_expansion import central_crop

SIDE = 256


def read_crops(folder: Path) -> Iterator[NDArray[np.uint8]]:
    """Yield the crop of each file under `folder` that is a large enough photo."""
    for path in sorted(folder.rglob("*")):
        try:
            with Image.open(path) as photo:
                yield central_crop(np.asarray(photo.convert("RGB")), side=SIDE).copy()
        except (OSError, CgapError):
            continue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched with its subfolders")
    parser.add_argument("--limit", type=int, default=200, help="most photos to use (default 200)")
    arguments = parser.parse_args()
    if arguments.limit < 1:
        parser.error("--limit must be at least 1")
    crops = list(islice(read_crops(arguments.folder), arguments.limit))
    if not crops:
        parser.error(f"no photos of at least {SIDE} px under {arguments.folder}")

    multi_ds_features(crops[0])  # Keeps compilation out of the figures.
    print(f"CPU ms per {SIDE} px crop, all threads, without decoding; mean of {len(crops)} photos")
    for name, extract in [("CFA", cfa_features), ("LBP", lbp_features), ("all", multi_ds_features)]:
        start = time.process_time()
        for crop in crops:
            extract(crop)
        print(f"{name}  {1000 * (time.process_time() - start) / len(crops):6.2f}")


if __name__ == "__main__":
    main()
