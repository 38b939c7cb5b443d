"""Run the experiments of this folder, and write their tables into docs/comparison.md."""

import argparse
import re
from pathlib import Path

from cgap.evaluation.table import TEXT_COLUMNS, Row, columns
from cgap_jobs.evaluation.job import evaluate

FOLDER = Path(__file__).resolve().parent
PAGE = FOLDER.parents[2] / "docs" / "comparison.md"
# The page states these once, beside each table.
STATED_APART = ("step_limit", "batch", "cpu_bfloat16")


def markdown(rows: list[Row]) -> str:
    brief = [
        {**row, "options": {k: v for k, v in row["options"].items() if k not in STATED_APART}}
        for row in sorted(rows, key=lambda row: row["shots"])
    ]
    table = columns(brief)
    rule = ["---" if heading in TEXT_COLUMNS else "--:" for heading in table]
    lines = [list(table), rule, *zip(*table.values(), strict=True)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="the labelled crops")
    parser.add_argument("--out", default="cgap-evaluation", help="holds the cache")
    parser.add_argument("--recompute", nargs="+", default=[], metavar="METHOD")
    parser.add_argument("--ray", default="off")
    evaluation = evaluate(**vars(parser.parse_args()), experiments=FOLDER, progress=True)
    page = PAGE.read_text(encoding="utf-8")
    for experiment in evaluation["experiments"]:
        marker = f"<!-- {experiment['title']} -->\n\n"
        before, found, after = page.partition(marker)
        if not found:
            parser.error(f"{PAGE} lacks the line {marker.strip()}")
        page = before + marker + markdown(experiment["rows"]) + re.sub(r"\A(\|.*\n)*", "", after)
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
