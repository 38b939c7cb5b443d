"""`cgap sheets` and `cgap export`."""

import posixpath
from typing import Annotated

import typer

import cgap_jobs
from cgap.text import for_terminal
from cgap_jobs.commands.notices import ON_DISK, tell_if_outdated
from cgap_jobs.commands.options import CaseArgument, RootOption, parse_roots


def sheets(
    case: CaseArgument,
    photos: Annotated[list[str] | None, typer.Argument(metavar="[PHOTO...]")] = None,
    every_verdict: Annotated[
        bool, typer.Option("--all", help="A sheet for every file, whatever its verdict.")
    ] = False,
    out: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Default: sheets/ in the case.")
    ] = None,
    root: RootOption = None,
) -> None:
    """Write a printable sheet for each match, or for the files named."""
    tell_if_outdated(case, ON_DISK)
    written = cgap_jobs.write_sheets(
        case,
        photos or (),
        every_verdict=every_verdict,
        out=out,
        roots=parse_roots(root),
        progress=True,
    )
    where = (
        f" in {posixpath.dirname(written[0])}"
        if written
        else ", as the case has no match; see --all"
    )
    print(for_terminal(f"{len(written):,} sheets{where}"))


def export(
    case: CaseArgument,
    out: Annotated[
        str,
        typer.Option(
            metavar="FILE",
            help="The new file; .npy or .png for an array or a picture.",
        ),
    ],
    camera: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one; may be repeated.")
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A group such as g3, known or not; may be repeated."),
    ] = None,
    with_references: Annotated[
        bool,
        typer.Option(
            "--with-references",
            help="Include the reference photos themselves; in .npy or .png, traces of them.",
        ),
    ] = False,
) -> None:
    """Save cameras' fingerprints for `cgap triage --fingerprints` in another case."""
    from cgap_jobs.handoff.planes import is_plane

    tell_if_outdated(case)
    names = cgap_jobs.export_fingerprints(
        case, out, camera or (), groups=group or (), with_references=with_references
    )
    holds = "no picture"
    if with_references:
        what = "traces of the reference photos" if is_plane(out) else "the reference photos"
        holds = f"{what}, but no other picture"
    print(for_terminal(f"Exported {', '.join(names)} to {out}. It holds {holds}."))
