"""Time a training step replayed as a CUDA graph beside the same step run eagerly, for each scan.

All use the same network and precision. Times include cutting and uploading the patches.
"""

import argparse
import statistics
import time
from dataclasses import replace
from itertools import pairwise, product
from unittest.mock import patch

import numpy as np
import torch

from cgap.errors import CgapError
from cgap.hbsa.cuda_graph import EAGER_STEPS
from cgap.hbsa.scan.mamba import mamba_kernel
from cgap.hbsa.settings import preset
from cgap.hbsa.training import Trainer

CLASSES = 33
WARM_UP_STEPS = EAGER_STEPS + 2


def measure(options: argparse.Namespace, *, cuda_graph: bool) -> tuple[float, float]:
    """The median step in milliseconds, and the last loss."""
    architecture, recipe = preset("gpu")
    steps = WARM_UP_STEPS + options.steps
    recipe = replace(recipe, patch=options.patch, batch=options.batch, steps=steps)
    windows = list(np.random.default_rng(0).integers(0, 256, (CLASSES, 384, 384, 3), np.uint8))
    trainer = Trainer(
        windows,
        range(CLASSES),
        CLASSES,
        architecture,
        recipe,
        device=options.device,
        cuda_graph=cuda_graph,
    )
    # Each step reads its loss back, so the device has finished by the time it yields.
    ends, losses = zip(*((time.perf_counter(), step.loss) for step in trainer.run()), strict=True)
    durations = [end - start for start, end in pairwise(ends[WARM_UP_STEPS - 1 :])]
    return 1000 * statistics.median(durations), losses[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="only cuda has graphs")
    parser.add_argument("--patch", type=int, default=224)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--steps", type=int, default=50)
    options = parser.parse_args()

    on_cuda = torch.device(options.device).type == "cuda"
    scans = {"mamba-ssm": mamba_kernel} if on_cuda and mamba_kernel() else {}
    scans["our own"] = lambda: None
    rows = {}
    for (name, kernel), graphed in product(scans.items(), (False, True)):
        try:
            with patch("cgap.hbsa.scan.mamba_kernel", kernel):
                rows[name, "graph" if graphed else "eager"] = measure(options, cuda_graph=graphed)
        except CgapError as error:
            parser.error(str(error))
    hardware = torch.cuda.get_device_name(options.device) if on_cuda else options.device
    print(f"{hardware}, batch {options.batch}, {options.patch} px\n")
    print("| Scan | Step | ms | Share of the first | Last loss |")
    print("| --- " * 5 + "|")
    first, _ = next(iter(rows.values()))
    for (name, step), (milliseconds, loss) in rows.items():
        print(f"| {name} | {step} | {milliseconds:.1f} | {milliseconds / first:.2f} | {loss:.3f} |")


if __name__ == "__main__":
    main()
