"""Load prnu-python, the peer that the benchmarks run beside, from a checkout of it.

Run as a script, with the checkout and some photos, it prints the CPU seconds of their residuals.
"""

import importlib
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
import pillow_heif
from PIL import Image


@cache
def load_peer(folder: Path | str) -> ModuleType:
    """Its `prnu` module. It predates NumPy 2, so the aliases that it uses are put back."""
    for alias, kind in (("int", int), ("float", float), ("bool", np.bool_)):
        np.__dict__.setdefault(alias, kind)
    sys.path.insert(0, str(folder))
    peer = importlib.import_module("prnu")
    peer.functions.inten_scale = _brightness_weight
    return peer


def residual_seconds(folder: Path, files: Sequence[Path], python: str) -> float:
    """The CPU time of `extract_single` over whole frames, in an interpreter that suits the peer."""
    command = [python, __file__, str(folder), *map(str, files)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _extraction_seconds(folder: str, file: str) -> float:
    extract, pixels = load_peer(folder).extract_single, np.asarray(Image.open(file).convert("RGB"))
    start = time.process_time()
    extract(pixels)
    return time.process_time() - start


def _brightness_weight(pixels: np.ndarray) -> np.ndarray:
    """Its weight for fingerprints, whose 8-bit arithmetic NumPy 2 refuses."""
    above_knee = pixels.astype(np.float32) - 252
    return np.where(above_knee < 0, pixels / 252, np.exp(-(above_knee**2) / 6)).astype(np.float32)


if __name__ == "__main__":
    pillow_heif.register_heif_opener()
    print(sum(_extraction_seconds(sys.argv[1], file) for file in sys.argv[2:]))
