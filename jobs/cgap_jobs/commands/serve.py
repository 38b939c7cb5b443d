"""`cgap serve`."""

import threading
from contextlib import suppress
from typing import Annotated

import typer

from cgap.text import for_terminal
from cgap_jobs.commands.notices import tell_if_outdated
from cgap_jobs.commands.options import CaseArgument


def serve(
    case: CaseArgument,
    host: Annotated[
        str, typer.Option(help="Any host but loopback needs a bearer token in CGAP_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
) -> None:
    """Answer "which camera took this?" over HTTP, with a page for people."""
    from cgap_serve.server import serving

    tell_if_outdated(case)
    with suppress(KeyboardInterrupt), serving(case, host, port) as url:
        print(for_terminal(f"Serving {case} at {url} (Ctrl-C stops it)"), flush=True)
        threading.Event().wait()
