"""`cgap train`."""

from typing import Annotated

import typer

import cgap_jobs
from cgap_jobs.commands.options import CaseArgument, RayOption
from cgap_jobs.commands.summary import print_summary

PresetOption = Annotated[
    str | None,
    typer.Option(
        metavar="cpu|gpu|paper|small", help="The network and its recipe; by default the device's."
    ),
]
DeviceOption = Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="What to train on.")]
StepsOption = Annotated[int | None, typer.Option(help="Replaces the preset's length.")]
SeedOption = Annotated[
    int, typer.Option(help="Fixes the split, the first weights and the batches.")
]
StateOption = Annotated[
    str | None,
    typer.Option(
        metavar="FOLDER",
        help="Where Ray keeps checkpoints until the run ends. A cluster's nodes must share it.",
    ),
]


def train(
    case: CaseArgument,
    preset: PresetOption = None,
    device: DeviceOption = "auto",
    workers: Annotated[int | None, typer.Option(help="Data-parallel workers, on Ray.")] = None,
    steps: StepsOption = None,
    seed: SeedOption = 0,
    min_pce: Annotated[float, typer.Option(help="Leave out matches below this score.")] = 0.0,
    state: StateOption = None,
    reuse: Annotated[
        bool, typer.Option("--reuse", help="Keep the stored network, and run it on new photos.")
    ] = False,
    ray: RayOption = "auto",
) -> None:
    """Train a network on a case's references and matches, then refresh `closest`."""
    options = cgap_jobs.TrainingOptions(preset, device, workers, steps, seed, min_pce, state)
    print_summary(cgap_jobs.train(case, options, ray=ray, reuse=reuse, progress=True))
