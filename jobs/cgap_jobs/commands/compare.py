"""`cgap compare`."""

import json
from typing import Annotated

import typer

import cgap_jobs
from cgap.defaults import FALSE_MATCH_RATE
from cgap.text import for_terminal
from cgap_jobs.commands.lines import MapOption, drawn_map, score_and_transform
from cgap_jobs.commands.options import JsonOption
from cgap_jobs.execution.isolation import start_decoder

ANSWERS = {"match": "one camera took both", "no_match": "nothing shows that one camera took both"}


def compare(
    first: Annotated[str, typer.Argument(metavar="PHOTO")],
    second: Annotated[str, typer.Argument(metavar="PHOTO")],
    false_match_rate: Annotated[
        float, typer.Option(help="The accepted chance of a false match.")
    ] = FALSE_MATCH_RATE,
    with_map: MapOption = False,
    as_json: JsonOption = False,
) -> None:
    """Did one camera take both photos?"""
    start_decoder()
    finding = cgap_jobs.compare(first, second, false_match_rate=false_match_rate)
    if as_json:
        print(json.dumps(finding.as_json(), indent=2))
        return
    print(": ".join(filter(None, (finding.verdict, ANSWERS.get(finding.verdict)))))
    line = finding.path
    if finding.closest:
        line += f" against {finding.closest}: {score_and_transform(finding)}"
    print(for_terminal(f"{line}; {finding.reason}" if finding.reason else line))
    if with_map:
        print(drawn_map(finding), end="")
