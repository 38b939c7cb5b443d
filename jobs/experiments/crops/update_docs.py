"""Run the experiments of this folder, and write their tables into docs/comparison.md."""

import argparse
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from cgap.evaluation.degradation import Degradation
from cgap.evaluation.table import Row, describe_options
from cgap_jobs.evaluation.job import evaluate

FOLDER = Path(__file__).resolve().parent
PAGE = FOLDER.parents[2] / "docs" / "comparison.md"
EXPERIMENTS = ("comparison", "scenes", "robustness")
# A column's heading or the page's text states these.
STATED_APART = {"step_limit", "batch", "cpu_bfloat16", "one_scene", *Degradation.model_fields}

Cell = tuple[Row, str, str]  # with its column's heading, and its text


def accuracy(row: Row) -> str:
    mark = "†" if row["steps"] != row["full_steps"] else ""
    return f"{row['accuracy']:.1f} ({row['accuracy_low']:.1f}-{row['accuracy_high']:.1f}){mark}"


def by_shots(rows: list[Row], from_one_scene: list[Row]) -> Iterator[Cell]:
    for row in sorted(rows, key=lambda row: row["shots"]):
        yield row, f"{row['shots']}-shot", accuracy(row)
    for row in from_one_scene:
        yield row, "Other scenes", "" if row["other_scene"] is None else f"{row['other_scene']:.1f}"


def by_degradation(rows: list[Row]) -> Iterator[Cell]:
    """Without the undegraded rows, which the first table has."""
    for row in rows:
        levels = [f"{k}={v:g}" for k, v in row["options"].items() if k in Degradation.model_fields]
        if levels:
            yield row, " ".join(levels), accuracy(row)


def markdown(cells: Iterable[Cell]) -> str:
    table: dict[str, dict[str, str]] = {}
    headings: dict[str, None] = {}
    for row, heading, text in cells:
        options = {k: v for k, v in row["options"].items() if k not in STATED_APART}
        table.setdefault(f"{row['method']} {describe_options(options)}".strip(), {})[heading] = text
        headings[heading] = None
    lines = [["Method", *headings], ["-", *("-:" for _ in headings)]]
    lines += [[method, *(own.get(h, "") for h in headings)] for method, own in table.items()]
    return "".join(f"|{'|'.join(line)}|\n" for line in lines)


def with_tables(page: str, methods: list[Row], scenes: list[Row], degraded: list[Row]) -> str:
    tables = {
        "Methods": by_shots(methods, scenes),
        "Noise, JPEG and blur": by_degradation(degraded),
    }
    for title, cells in tables.items():
        marker = f"<!-- {title} -->\n\n"
        before, found, after = page.partition(marker)
        if not found:
            raise SystemExit(f"{PAGE} lacks the line {marker.strip()}")
        page = before + marker + markdown(cells) + "\n" + re.sub(r"\A(\|.*\n)*\n?", "", after)
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="the labelled crops")
    parser.add_argument("--out", default="cgap-evaluation", help="holds the cache")
    parser.add_argument("--recompute", nargs="+", default=[], metavar="METHOD")
    parser.add_argument("--ray", default="off")
    files = [FOLDER / f"{name}.toml" for name in EXPERIMENTS]
    evaluation = evaluate(**vars(parser.parse_args()), experiments=files, progress=True)
    rows = (experiment["rows"] for experiment in evaluation["experiments"])
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), *rows), encoding="utf-8")


if __name__ == "__main__":
    main()
