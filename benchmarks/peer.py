"""Load prnu-python, the peer that the benchmarks run beside, from a checkout of it."""

import importlib
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np


@cache
def load_peer(folder: Path | str) -> ModuleType:
    """Its `prnu` module. It predates NumPy 2, so the aliases that it uses are put back."""
    for alias, kind in (("int", int), ("float", float), ("bool", np.bool_)):
        np.__dict__.setdefault(alias, kind)
    sys.path.insert(0, str(folder))
    peer = importlib.import_module("prnu")
    peer.functions.inten_scale = _brightness_weight
    return peer


def _brightness_weight(pixels: np.ndarray) -> np.ndarray:
    """Its weight for fingerprints, whose 8-bit arithmetic NumPy 2 refuses."""
    above_knee = pixels.astype(np.float32) - 252
    return np.where(above_knee < 0, pixels / 252, np.exp(-(above_knee**2) / 6)).astype(np.float32)
