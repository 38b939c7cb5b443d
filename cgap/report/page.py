"""Gather what the report shows. Its size does not grow with the pool."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgap.hbsa.record import TrainingRecord
from cgap.report import histogram
from cgap.report.rendering import templates
from cgap.report.training import training_section
from cgap.verdicts.findings import VERDICTS
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.wording import caution

MEASURED = ("no_match", "inconclusive", "match")
MOST_ROWS = 5000
MOST_LISTED = 200


def render_report(
    results: pa.Table,
    gallery: Gallery,
    facts: dict[str, Any],
    training: TrainingRecord | None = None,
) -> str:
    """`results` has the columns of `results.csv`; `facts` are the manifest's."""
    verdicts, pce = Labels(results["verdict"]), results["pce"].to_numpy()
    closest, groups = Labels(results["closest"]), Labels(results["group"])
    has = {verdict: verdicts.equal(verdict) for verdict in VERDICTS}
    threshold = gallery.thresholds.match**2

    def scores(among: np.ndarray) -> dict[str, np.ndarray]:
        return {verdict: pce[among[has[verdict][among]]] for verdict in MEASURED}

    cameras = []
    for name in gallery.cameras:
        own = scores(np.flatnonzero(closest.equal(name)))
        members = [
            member
            for entry in gallery.entries
            if name in entry.fingerprint.cameras
            for member in entry.fingerprint.counted
        ]
        cameras.append(
            {
                "name": name,
                "counts": {verdict: len(values) for verdict, values in own.items()},
                "references": sum(bool(member.camera) for member in members),
                "pseudo_labels": sum(not member.camera for member in members),
                "bars": histogram.histogram(own),
            }
        )
    sizes = groups.counts()
    listed_groups = [
        {
            "name": e.group,
            "cameras": e.claimants,
            "size": sizes[e.group],
            "first": groups.first(e.group),
        }
        for e in sorted(gallery.entries, key=lambda entry: -sizes[entry.group])
        if sizes[e.group]
    ]
    for group in listed_groups[:MOST_LISTED]:
        group["example"] = results["path"][group["first"]].as_py()
    unusable = np.flatnonzero(has["not_assessable"] | has["unreadable"])
    disagreeing = np.flatnonzero(~Labels(results["disagreement"]).equal(""))
    return (
        templates()
        .get_template("report.html")
        .render(
            facts=facts,
            network=training and training_section(training),
            gallery=gallery,
            cautions=[caution(*pair) for pair in gallery.cautions.items()],
            total=results.num_rows,
            verdicts={verdict: int(mask.sum()) for verdict, mask in has.items()},
            cameras=sorted(cameras, key=lambda camera: -camera["counts"]["match"]),
            bars=histogram.histogram(scores(np.flatnonzero(~np.isnan(pce)))),
            bar_width=1 / histogram.BINS,
            ticks=[(tick, histogram.position(tick)) for tick in histogram.TICKS],
            threshold=threshold,
            threshold_at=histogram.position(threshold),
            groups=listed_groups[:MOST_LISTED],
            group_count=len(listed_groups),
            unusable=results.take(unusable[:MOST_LISTED]).to_pylist(),
            unusable_count=len(unusable),
            disagreements=results.take(disagreeing[:MOST_LISTED]).to_pylist(),
            disagreement_count=len(disagreeing),
            rows=_leading_rows(results, has, pce, closest.codes),
        )
    )


class Labels:
    """A text column as integers, which are quick to compare."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        encoded = pc.dictionary_encode(column.combine_chunks())
        self.names = {name: code for code, name in enumerate(encoded.dictionary.to_pylist())}
        self.codes = encoded.indices.to_numpy()

    def equal(self, name: str) -> np.ndarray:
        return self.codes == self.names.get(name, -1)

    def first(self, name: str) -> int:
        return int(self.equal(name).argmax())

    def counts(self) -> Counter[str]:
        return Counter(dict(zip(self.names, np.bincount(self.codes).tolist(), strict=True)))


def _leading_rows(
    results: pa.Table, has: dict[str, np.ndarray], pce: np.ndarray, cameras: np.ndarray
) -> list[list[object]]:
    """Matches first, best first. Where rows must be left out, each camera keeps its best."""
    urgency = np.select([has[verdict] for verdict in VERDICTS], range(len(VERDICTS)))
    order = np.lexsort((-pce, cameras, urgency))
    runs = urgency[order] * (cameras.max() + 1) + cameras[order]
    rank = np.arange(len(order)) - np.searchsorted(runs, runs)
    chosen = order[np.lexsort((rank, urgency[order]))[:MOST_ROWS]]
    chosen = chosen[np.lexsort((-pce[chosen], urgency[chosen]))]
    columns = ["path", "verdict", "closest", "pce", "rotation", "group", "reason"]
    return [list(row.values()) for row in results.select(columns).take(chosen).to_pylist()]
