"""`cgap evaluate`."""

import json
import tomllib
from typing import Annotated, Any

import typer

from cgap.errors import CgapError
from cgap.evaluation.table import TEXT_COLUMNS, columns, describe_options, shared_options
from cgap.text import for_terminal
from cgap_jobs.commands.options import JsonOption, RayOption


def evaluate(
    dataset: Annotated[
        str,
        typer.Argument(
            metavar="DATASET",
            help="A folder with a subfolder per camera, a manifest CSV, or Dresden, VISION or "
            "SOCRatES as downloaded.",
        ),
    ],
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="default, prnu, paper, vim, multi-ds, cfa-ds, lbp-ds, multi-svm, cfa-svm or "
            "lbp-svm. Separate several by commas."
        ),
    ] = None,
    shots: Annotated[
        list[str] | None, typer.Option(metavar="N,...", help="References per camera; 5 if unset.")
    ] = None,
    draws: Annotated[int | None, typer.Option(help="Seeds, counted from 0; 3 if unset.")] = None,
    seeds: Annotated[
        list[str] | None, typer.Option(metavar="N,...", help="These seeds instead.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="device|model", help="What a class is.")
    ] = None,
    held_out: Annotated[
        float | None, typer.Option(help="Test on this share of photos, kept out of the pool.")
    ] = None,
    one_scene: Annotated[
        bool, typer.Option("--one-scene", help="Draw each camera's references from one scene.")
    ] = False,
    unknown: Annotated[
        float | None, typer.Option(help="The share of cameras left without references.")
    ] = None,
    siblings_unknown: Annotated[
        bool, typer.Option("--siblings-unknown", help="Enrol only one body of each model.")
    ] = False,
    step_limit: Annotated[
        int | None, typer.Option(help="Stop training each network after this many steps.")
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE,...", help="Any other option, as in jpeg=90,80."),
    ] = None,
    experiment: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="An experiment file, or a folder of them."),
    ] = None,
    out: Annotated[
        str, typer.Option(metavar="FOLDER", help="For the tables and the cache.")
    ] = "cgap-evaluation",
    recompute: Annotated[
        list[str] | None, typer.Option(metavar="METHOD", help="Drop this method's cached work.")
    ] = None,
    layout: Annotated[
        str, typer.Option(help="auto, folders, manifest, dresden, vision or socrates.")
    ] = "auto",
    device: Annotated[str, typer.Option(help="Where networks train: auto, cpu or cuda.")] = "auto",
    ray: RayOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Compare methods on repeated draws of references from a labelled set."""
    from cgap_jobs.evaluation.job import evaluate as run

    named: dict[str, Any] = {
        "method": _values(method),
        "shots": _values(shots),
        "draws": draws,
        "seeds": _values(seeds),
        "label": label,
        "held_out": held_out,
        "one_scene": one_scene or None,
        "unknown": unknown,
        "siblings_unknown": siblings_unknown or None,
        "step_limit": step_limit,
    }
    options = {name: value for name, value in named.items() if value is not None}
    for setting in set_ or []:
        name, equals, values = setting.partition("=")
        if not equals:
            raise CgapError(f"--set needs NAME=VALUE, not {setting}")
        options[name.replace("-", "_")] = _values([values])
    evaluation = run(
        dataset,
        out,
        options=options,
        experiments=experiment or [],
        layout=layout,
        recompute=recompute or [],
        device=device,
        ray=ray,
        progress=True,
    )
    print(json.dumps(evaluation) if as_json else _as_text(evaluation, out))


def _values(arguments: list[str] | None) -> list[Any] | None:
    return [_value(part) for text in arguments for part in text.split(",")] if arguments else None


def _value(text: str) -> Any:
    """A number or a truth value where it reads as one."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def _as_text(evaluation: dict[str, Any], out: str) -> str:
    lines = []
    for experiment in evaluation["experiments"]:
        rows = experiment["rows"]
        aligned = [
            [
                (str.ljust if heading in TEXT_COLUMNS else str.rjust)(
                    cell, max(map(len, [heading, *cells]))
                )
                for cell in (heading, *cells)
            ]
            for heading, cells in columns(rows).items()
        ]
        lines.append(f"{experiment['title']}  {describe_options(shared_options(rows))}")
        lines += ["  ".join(cells) for cells in zip(*aligned, strict=True)] + [""]
    dataset = evaluation["dataset"]
    lines.append(
        f"{dataset['photos']:,} photos of {dataset['devices']:,} devices ({dataset['layout']}); "
        f"{len(dataset['unusable']):,} unusable; {dataset['ignored_files']:,} other files ignored"
    )
    lines.append(f"Tables: {out}/summary.csv, {out}/evaluation.html")
    return "\n".join(for_terminal(line.rstrip()) for line in lines)
