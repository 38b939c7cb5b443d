"""The `cgap` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from cgap.errors import CgapError
from cgap.text import for_terminal
from cgap_jobs.commands.compare import compare
from cgap_jobs.commands.demo import demo
from cgap_jobs.commands.evaluate import evaluate
from cgap_jobs.commands.handoff import export, sheets
from cgap_jobs.commands.identify import identify
from cgap_jobs.commands.serve import serve
from cgap_jobs.commands.train import train
from cgap_jobs.commands.triage import triage
from cgap_jobs.commands.tune import tune
from cgap_jobs.commands.verify import verify
from cgap_jobs.execution.memory import keep_buffers

app = typer.Typer(
    help="Find which camera took each photo, from a few reference photos per camera.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo,
    triage,
    identify,
    compare,
    train,
    tune,
    evaluate,
    serve,
    verify,
    sheets,
    export,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cgap {version('cgap')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Options that come before the command."""


def main() -> None:
    # A name that the terminal's encoding lacks must not end a finished run with an error.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    keep_buffers()
    try:
        app()
    except CgapError as error:
        sys.exit(f"cgap: {for_terminal(str(error))}")
