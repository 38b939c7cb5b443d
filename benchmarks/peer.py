"""Load prnu-python, the peer that the benchmarks run beside, from a checkout of it."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

import numpy as np


def load_peer(folder: Path | str) -> ModuleType:
    """Its `prnu` module. It predates NumPy 2, so the aliases that it uses are put back."""
    for alias, kind in (("int", int), ("float", float), ("bool", np.bool_)):
        np.__dict__.setdefault(alias, kind)
    sys.path.insert(0, str(folder))
    return importlib.import_module("prnu")
