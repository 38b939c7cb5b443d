"""The page of an evaluation, and the geometry of its plots."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from cgap.evaluation.table import TEXT_COLUMNS, Row, columns, describe_options, shared_options
from cgap.report.rendering import templates

NO_ANSWER = "no answer"


def render_page(evaluation: Mapping[str, Any]) -> str:
    return (
        templates()
        .get_template("evaluation.html")
        .render(
            evaluation=evaluation,
            columns=columns,
            text_columns=TEXT_COLUMNS,
            describe_options=describe_options,
            shared_options=shared_options,
            sweeps=sweeps,
            confusion_matrix=confusion_matrix,
        )
    )


def sweeps(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """A plot for each swept option: its values, and for each line (place from 0 to 1, row)."""
    points = [row["settings"] for row in rows]
    plots = []
    for axis in dict.fromkeys(name for row in rows for name in ("shots", *row["options"])):
        lines = defaultdict(list)
        for row, point in zip(rows, points, strict=True):
            if type(point.get(axis)) in (int, float):
                rest = {"shots": row["shots"]} | row["options"]
                rest.pop(axis, None)
                lines[f"{row['method']} {describe_options(rest)}"].append((point[axis], row))
        swept = {name: line for name, line in lines.items() if len({x for x, _ in line}) > 1}
        if values := sorted({x for line in swept.values() for x, _ in line}):
            place = {x: (x - values[0]) / (values[-1] - values[0]) for x in values}
            placed = {
                name: [(place[x], row) for x, row in sorted(line, key=lambda pair: pair[0])]
                for name, line in swept.items()
            }
            plots.append({"axis": axis, "ticks": place, "lines": placed})
    # Beside a sweep of anything else, shots are told apart by line.
    return [plot for plot in plots if plot["axis"] != "shots"] or plots


def confusion_matrix(row: Row) -> dict[str, Any]:
    """Class names, and cells of (true place, given place, photos, share of the true class)."""
    totals: Counter[str] = Counter()
    for true, _, count in row["confusion"]:
        totals[true] += count
    names = sorted(totals.keys() | {given for _, given, _ in row["confusion"] if given})
    place = {name: number for number, name in enumerate([*names, ""])}
    cells = [(place[t], place[g], count, count / totals[t]) for t, g, count in row["confusion"]]
    return {"true": names, "given": [*names, NO_ANSWER], "cells": cells}
