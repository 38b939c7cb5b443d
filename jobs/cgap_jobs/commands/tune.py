"""`cgap tune`."""

from typing import Annotated

import typer

import cgap_jobs
from cgap_jobs.commands.options import CaseArgument
from cgap_jobs.commands.summary import print_summary
from cgap_jobs.commands.train import (
    DeviceOption,
    PresetOption,
    SeedOption,
    StateOption,
    StepsOption,
)


def tune(
    case: CaseArgument,
    space: Annotated[
        str | None, typer.Option(metavar="YAML", help="Replaces the built-in search space.")
    ] = None,
    trials: Annotated[int | None, typer.Option(help="Replaces the space's number.")] = None,
    preset: PresetOption = None,
    device: DeviceOption = "auto",
    steps: StepsOption = None,
    seed: SeedOption = 0,
    state: StateOption = None,
    ray: Annotated[
        str, typer.Option(metavar="auto|local|ADDRESS", help="Where the trials run.")
    ] = "auto",
) -> None:
    """Search for the best network, then refresh `closest`. Run it again to resume."""
    options = cgap_jobs.TrainingOptions(preset, device, steps=steps, seed=seed, state=state)
    print_summary(cgap_jobs.tune(case, options, space=space, trials=trials, ray=ray, progress=True))
