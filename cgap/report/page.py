"""Gather what the report shows. Its size does not grow with the pool."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cgap.hbsa.record import TrainingRecord
from cgap.matching.decision import Reason
from cgap.report import histogram
from cgap.report.cameras import camera_findings, group_sizes, score_bars, unrelated_scores
from cgap.report.columns import Columns
from cgap.report.listing import MOST_THUMBNAILS, Thumbnails, listing
from cgap.report.rendering import templates
from cgap.report.training import training_section
from cgap.report.wording import GROUPED_ONLY
from cgap.verdicts.findings import VERDICTS
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.wording import caution

MOST_LISTED = 200


def render_report(
    results: pa.Table,
    gallery: Gallery,
    facts: dict[str, Any],
    training: TrainingRecord | None = None,
    *,
    sheets: Mapping[str, str] | None = None,
    thumbnails: Thumbnails | None = None,
) -> str:
    """`results` has the columns of `results.csv`; `facts` are the manifest's.

    `sheets` has the address of a sheet for some of the paths.
    """
    columns, threshold = Columns(results), gallery.thresholds.match**2
    cameras, groups = camera_findings(columns, gallery), group_sizes(columns, gallery)
    names = [camera["name"] for camera in cameras]
    unknown = [group for group in groups if not group["cameras"]]
    unknown_names = [group["name"] for group in unknown]
    disagreements = results.filter(pc.field("disagreement") != "")
    return (
        templates()
        .get_template("report.html")
        .render(
            facts=facts,
            network=training and training_section(training),
            gallery=gallery,
            cautions=[caution(*pair) for pair in gallery.cautions.items()],
            total=results.num_rows,
            tiles=_tiles(columns),
            cameras=cameras,
            unrelated=unrelated_scores(columns),
            bars=score_bars(columns),
            histogram=histogram,
            threshold=threshold,
            groups=groups[:MOST_LISTED],
            group_count=len(groups),
            unknown=unknown,
            disagreements=disagreements[:MOST_LISTED].to_pylist(),
            disagreement_count=disagreements.num_rows,
            listing=listing(results, columns, names, unknown_names, sheets or {}, thumbnails),
            has_sheets=bool(sheets),
            most_thumbnails=thumbnails and MOST_THUMBNAILS,
        )
    )


def _tiles(columns: Columns) -> list[tuple[str, str, int]]:
    """(verdict, label, files). Without a camera, "no match" would claim a test that never ran."""
    counts: Counter[str] = columns.verdict.counts()
    labels = {verdict: verdict.replace("_", " ") for verdict in VERDICTS}
    if columns.code.equal(Reason.NO_CAMERA).sum() == counts["no_match"] > 0:
        labels["no_match"] = GROUPED_ONLY
        labels = {verdict: label for verdict, label in labels.items() if counts[verdict]}
    return [(verdict, label, counts[verdict]) for verdict, label in labels.items()]
