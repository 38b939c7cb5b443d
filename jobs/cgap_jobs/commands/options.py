"""Arguments and options that several commands share."""

from typing import Annotated

import typer

CaseArgument = Annotated[str, typer.Argument(metavar="CASE", help="A case made by `cgap triage`.")]
RayOption = Annotated[
    str,
    typer.Option(
        metavar="auto|off|local|ADDRESS", help="Where to run; `auto` starts Ray for large jobs."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
