"""An experiment's rows as text, the same on the page, in the terminal and in the docs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]

TEXT_COLUMNS = ("Method", "Options")


def describe_options(options: Mapping[str, Any]) -> str:
    return " ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in options.items()
    )


def shared_options(rows: Sequence[Row]) -> dict[str, Any]:
    first = rows[0]["options"].items()
    return dict(pair for pair in first if all(pair in row["options"].items() for row in rows))


def columns(rows: Sequence[Row]) -> dict[str, list[str]]:
    """Cells by heading, without the columns that would be empty or the options all rows share."""
    shared = shared_options(rows)
    cells = [_cells(row, shared) for row in rows]
    table = {heading: [row[heading] for row in cells] for heading in cells[0]}
    return {heading: column for heading, column in table.items() if any(column)}


def _cells(row: Row, shared: Mapping[str, Any]) -> dict[str, str]:
    def show(name: str, form: str = ".1f") -> str:
        return "" if row[name] is None else format(row[name], form)

    own = {name: value for name, value in row["options"].items() if name not in shared}
    is_cut_short = row["steps"] != row["full_steps"]
    ratio = show("error_ratio", ".2f")
    return {
        "Method": row["method"],
        "Options": describe_options(own),
        "Shots": str(row["shots"]),
        "Draws": str(len(row["draws"])),
        "Accuracy": show("accuracy"),
        "95% interval": f"{show('accuracy_low')} to {show('accuracy_high')}",
        "Other scene": show("other_scene"),
        "Pseudo-labels": show("pseudo_labels", ".0f"),
        "Their precision": show("pseudo_label_precision"),
        "True matches": show("true_match_rate"),
        "False matches": show("false_match_rate", ".2f"),
        "Unanswered": show("unanswered") if row["unanswered"] else "",
        "Steps": f"{row['steps']:.0f} of {row['full_steps']:.0f}" if is_cut_short else "",
        "Error ratio": ratio and f"{ratio} of {row['best_baseline']}",
    }
