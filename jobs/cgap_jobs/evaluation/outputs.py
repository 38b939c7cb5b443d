"""Write an evaluation as JSON, CSV and a page."""

from collections.abc import Sequence
from typing import Any

from cgap.evaluation.figures import MEANS
from cgap.evaluation.page import render_page
from cgap.evaluation.roc import PhotoScores
from cgap.evaluation.table import describe_options
from cgap_jobs.case.folder import Case
from cgap_jobs.case.tables import csv_table
from cgap_jobs.evaluation.cache import Cache
from cgap_jobs.evaluation.experiment import Experiment
from cgap_jobs.evaluation.trial import Trial

PAGE = "evaluation.html"
ROW = ("experiment", "method", "shots", "options")
PER_DRAW = ("seed", *MEANS, "false_matches")
SUMMARY = (
    *MEANS[:1],
    "accuracy_low",
    "accuracy_high",
    *MEANS[1:],
    "false_matches",
    "error_ratio",
    "best_baseline",
    "auc",
)


def write_outputs(folder: Case, evaluation: dict[str, Any]) -> None:
    folder.write_json("evaluation.json", evaluation, indent=None)
    folder.write(PAGE, render_page(evaluation).encode())
    with (
        csv_table(folder, "summary.csv", (*ROW, "draws", *SUMMARY)) as summary,
        csv_table(folder, "draws.csv", (*ROW, *PER_DRAW)) as draws,
        csv_table(folder, "confusion.csv", (*ROW, "true", "closest", "photos")) as confusion,
        csv_table(folder, "roc.csv", (*ROW, "false_rate", "true_rate")) as roc,
    ):
        for table in evaluation["experiments"]:
            for row in table["rows"]:
                key = table["title"], row["method"], row["shots"], describe_options(row["options"])
                summary.write([(*key, len(row["draws"]), *(row[name] for name in SUMMARY))])
                draws.write((*key, *(draw[name] for name in PER_DRAW)) for draw in row["draws"])
                confusion.write((*key, *cell) for cell in row["confusion"])
                roc.write((*key, *point) for point in row["roc"])


def write_scores(cache: Cache, experiments: Sequence[tuple[Experiment, Sequence[Trial]]]) -> None:
    with csv_table(cache.folder, "scores.csv", (*ROW, "seed", *PhotoScores._fields)) as scores:
        for experiment, trials in experiments:
            for trial in trials:
                row, title = trial.row, experiment.heading.title
                key = title, row.name, row.protocol.shots, describe_options(row.options())
                scores.write((*key, trial.seed, *photo) for photo in trial.photo_scores(cache))
