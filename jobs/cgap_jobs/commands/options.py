"""Arguments and options that several commands share."""

import re
from typing import Annotated

import typer

from cgap.errors import CgapError

CaseArgument = Annotated[str, typer.Argument(metavar="CASE", help="A case made by `cgap triage`.")]
RayOption = Annotated[
    str,
    typer.Option(
        metavar="auto|off|local|ADDRESS", help="Where to run; `auto` starts Ray for large jobs."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RootOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="OLD=NEW", help="Evidence that lay at OLD is now at NEW; may be repeated."
    ),
]


def parse_roots(options: list[str] | None) -> dict[str, str]:
    roots = {}
    for option in options or ():
        # A path may hold `=` itself, so the one before an absolute path comes first.
        parts = re.fullmatch(r"(.+?)=((?:/|s3://).*)", option) or re.fullmatch("(.+?)=(.+)", option)
        if not parts:
            raise CgapError(f"--root takes OLD=NEW, not {option}")
        roots[parts[1]] = parts[2]
    return roots
