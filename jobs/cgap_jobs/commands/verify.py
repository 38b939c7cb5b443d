"""`cgap verify`."""

import typer

import cgap_jobs
from cgap.text import for_terminal
from cgap_jobs.commands.options import CaseArgument, RayOption, RootOption, parse_roots


def verify(case: CaseArgument, root: RootOption = None, ray: RayOption = "auto") -> None:
    """Hash the evidence and the outputs again; exit with 1 if any has changed."""
    checked, changes, manifest_sha256 = cgap_jobs.verify(
        case, roots=parse_roots(root), ray=ray, progress=True
    )
    for kind, path, what in changes:
        print(for_terminal(f"{kind} {path}: {what}"))
    print(f"{checked:,} files checked: {len(changes) or 'no'} change{'s' * (len(changes) != 1)}")
    print(f"SHA-256 of manifest.json: {manifest_sha256}")
    raise typer.Exit(bool(changes))
