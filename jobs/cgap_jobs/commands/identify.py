"""`cgap identify`."""

import json
from typing import Annotated

import typer

import cgap_jobs
from cgap.text import for_terminal
from cgap_jobs.commands.lines import MapOption, drawn_map, score_and_transform
from cgap_jobs.commands.notices import tell_if_outdated
from cgap_jobs.commands.options import CaseArgument, JsonOption
from cgap_jobs.execution.isolation import start_decoder


def identify(
    case: CaseArgument,
    photos: Annotated[list[str], typer.Argument(metavar="PHOTO...")],
    with_map: MapOption = False,
    as_json: JsonOption = False,
) -> None:
    """Judge single photos against a case's cameras. The case is not changed."""
    start_decoder()
    tell_if_outdated(case)
    findings = cgap_jobs.identify(case, photos)
    if as_json:
        print(json.dumps([finding.as_json() for finding in findings], indent=2))
        return
    for finding in findings:
        line = f"{finding.path}: {finding.verdict}"
        if finding.closest:
            lead = finding.camera or f"(closest: {finding.closest})"
            line += f" {lead}, {score_and_transform(finding)}"
        print(for_terminal(f"{line}; {finding.reason}" if finding.reason else line))
        if with_map:
            print(drawn_map(finding), end="")
