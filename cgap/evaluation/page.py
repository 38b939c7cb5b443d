"""The page of an evaluation, and the geometry of its plots."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from cgap.evaluation.table import TEXT_COLUMNS, Row, columns, describe_options, shared_options
from cgap.report.rendering import templates

# So many columns of counts fit across a printed page.
MOST_COLUMNS = 24
CURVES_PER_PLOT = 7


def render_page(evaluation: Mapping[str, Any]) -> str:
    return (
        templates()
        .get_template("evaluation.html")
        .render(
            evaluation=evaluation,
            columns=_columns,
            text_columns=TEXT_COLUMNS,
            describe_options=describe_options,
            shared_options=shared_options,
            sweeps=sweeps,
            curves=curves,
            confusion_matrix=confusion_matrix,
        )
    )


def _columns(rows: Sequence[Row]) -> dict[str, list[str]]:
    return columns(rows) | {
        "AUC": ["" if row["auc"] is None else f"{row['auc']:.1f}" for row in rows],
        "Photos tested": [f"{row['tested']:,.0f}" for row in rows],
    }


def curves(rows: Sequence[Row]) -> list[dict[str, list[list[float]]]]:
    """The ROC curves by name, in plots of a few each."""
    shared, named = shared_options(rows), []
    for row in rows:
        own = {"shots": row["shots"]} | {k: v for k, v in row["options"].items() if k not in shared}
        named.append((f"{row['method']} {describe_options(own)}", row["roc"]))
    starts = range(0, len(named), CURVES_PER_PLOT)
    return [dict(named[start : start + CURVES_PER_PLOT]) for start in starts]


def sweeps(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """A plot for each swept option: its ticks, and its lines of (place, accuracy) in percent."""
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
            place = {x: 100 * (x - values[0]) / (values[-1] - values[0]) for x in values}
            placed = {
                name: sorted((place[x], row["accuracy"]) for x, row in line)
                for name, line in swept.items()
            }
            ticks = [(f"{x:g}", at) for x, at in place.items()]
            plots.append({"axis": axis, "ticks": ticks, "lines": placed})
    # Beside a sweep of anything else, shots are told apart by line.
    return [plot for plot in plots if plot["axis"] != "shots"] or plots


def confusion_matrix(row: Row) -> dict[str, Any]:
    """Class names, the photos of each, counts by (true, given), and the columns of each part."""
    counts = {(true, given): count for true, given, count in row["confusion"]}
    totals: Counter[str] = Counter()
    for (true, _), count in counts.items():
        totals[true] += count
    names = sorted(totals.keys() | {given for _, given, _ in row["confusion"] if given})
    given = [*enumerate(names, 1), ("none", "")]
    parts = [given[start : start + MOST_COLUMNS] for start in range(0, len(given), MOST_COLUMNS)]
    return {"names": names, "totals": totals, "counts": counts, "parts": parts}
