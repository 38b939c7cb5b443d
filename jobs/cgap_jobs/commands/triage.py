"""`cgap triage`."""

from typing import Annotated

import typer

import cgap_jobs
from cgap.defaults import FALSE_MATCH_RATE
from cgap_jobs.commands.options import RayOption
from cgap_jobs.commands.summary import print_summary


def triage(
    pool: Annotated[list[str], typer.Argument(metavar="POOL...", help="Files or folders.")],
    out: Annotated[str, typer.Option(metavar="CASE", help="The case folder to write or update.")],
    known: Annotated[
        str | None,
        typer.Option(
            "--known",
            metavar="KNOWN",
            help="A folder with a subfolder per camera, or a CSV of path,camera. "
            "Without it, photos are only grouped.",
        ),
    ] = None,
    train: Annotated[
        bool, typer.Option("--train", help="Then train a network, as `cgap train` does.")
    ] = False,
    ray: RayOption = "auto",
    false_match_rate: Annotated[
        float, typer.Option(help="The accepted chance of one false match in the whole case.")
    ] = FALSE_MATCH_RATE,
) -> None:
    """Match a collection against known cameras, and group the rest by camera."""
    print_summary(
        cgap_jobs.triage(
            pool,
            out,
            known=known,
            ray=ray,
            false_match_rate=false_match_rate,
            train=train,
            progress=True,
        )
    )
