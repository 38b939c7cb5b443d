"""`cgap demo`."""

from typing import Annotated

import typer

from cgap_jobs.commands.summary import print_summary
from cgap_jobs.execution.isolation import start_decoder


def demo(
    out: Annotated[
        str, typer.Option(metavar="CASE", help="The case; its photos go to CASE-photos.")
    ] = "cgap-demo",
) -> None:
    """Simulate a few cameras, triage their photos and train a small network."""
    start_decoder()
    from cgap_jobs.demonstration import run_demo

    summary, (right, findable, wrong) = run_demo(out)
    print_summary(summary)
    print(
        f"Simulated truth: {right} of {findable} photos of known cameras matched, {wrong} wrongly."
    )
