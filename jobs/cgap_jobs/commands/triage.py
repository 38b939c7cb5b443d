"""`cgap triage`."""

from typing import Annotated

import typer

import cgap_jobs
from cgap.defaults import CROP_BUDGET, FALSE_MATCH_RATE
from cgap_jobs.commands.options import RayOption, RootOption, parse_roots
from cgap_jobs.commands.summary import print_summary
from cgap_jobs.execution.isolation import start_decoder


def triage(
    pool: Annotated[
        list[str],
        typer.Argument(
            metavar="POOL...", help="Files, folders, archives, documents or s3:// prefixes."
        ),
    ],
    out: Annotated[str, typer.Option(metavar="CASE", help="The case folder to make or add to.")],
    known: Annotated[
        str | None,
        typer.Option(
            "--known",
            metavar="KNOWN",
            help="A folder with a subfolder per camera, or a CSV of path,camera. "
            "A case without any only groups photos.",
        ),
    ] = None,
    fingerprints: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Further cameras, from `cgap export`; may be repeated."),
    ] = None,
    case_number: Annotated[str | None, typer.Option(help="For manifest and report.")] = None,
    examiner: Annotated[str | None, typer.Option(help="For manifest and report.")] = None,
    train: Annotated[
        bool, typer.Option("--train", help="Then train a network, as `cgap train` does.")
    ] = False,
    ray: RayOption = "auto",
    false_match_rate: Annotated[
        float | None,
        typer.Option(
            help="The accepted chance of one false match in the whole case.",
            show_default=f"the case's, or {FALSE_MATCH_RATE}",
        ),
    ] = None,
    crop_budget: Annotated[
        int | None,
        typer.Option(
            help="The most photos that get the deep searches for edits.",
            show_default=f"the case's, or {CROP_BUDGET}",
        ),
    ] = None,
    second_look: Annotated[
        bool | None,
        typer.Option(
            help="Also search for resized and edited copies.",
            show_default="the case's, or on",
        ),
    ] = None,
    hash_all: Annotated[
        bool | None,
        typer.Option(
            help="MD5 and SHA-1 for every file, not only matches.",
            show_default="the case's, or off",
        ),
    ] = None,
    thumbnails: Annotated[
        bool | None,
        typer.Option(
            help="Put small pictures from the evidence in the report.",
            show_default="the case's, or off",
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Drop the case's earlier pools, cameras and settings.")
    ] = False,
    root: RootOption = None,
) -> None:
    """Match a collection against known cameras, and group the rest by camera."""
    start_decoder()
    print_summary(
        cgap_jobs.triage(
            pool,
            out,
            known=known,
            fingerprints=fingerprints or (),
            case_number=case_number,
            examiner=examiner,
            ray=ray,
            false_match_rate=false_match_rate,
            crop_budget=crop_budget,
            second_look=second_look,
            hash_all=hash_all,
            thumbnails=thumbnails,
            replace=replace,
            roots=parse_roots(root),
            train=train,
            progress=True,
        )
    )
