"""A printable sheet for one file, whatever its verdict. It shows no picture from the evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cgap.report import histogram
from cgap.report.rendering import templates
from cgap.report.wording import Row, in_words, is_scored, unknown_group
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.peaks import Review

# In standard deviations, so that the highest point of mere noise does not look like a peak.
LOWEST_TOP = 8


def render_sheet(
    row: Row, review: Review | None, gallery: Gallery, facts: Mapping[str, Any]
) -> str:
    """There is no `review` of a file that could not be measured."""
    case_threshold = round(gallery.thresholds.match**2, 1)
    threshold = row["threshold"] or case_threshold
    surface = review.surface if review and is_scored(row) else None
    return (
        templates()
        .get_template("sheet.html")
        .render(
            row=row,
            words=in_words(row),
            scored=is_scored(row),
            unknown_group=unknown_group(row, gallery),
            review=review,
            support=((review and review.support_map) or row["support"]).split("/"),
            facts=facts,
            gallery=gallery,
            threshold=threshold,
            case_threshold=case_threshold,
            histogram=histogram,
            peak=None if surface is None else _peak_plot(surface),
        )
    )


def _peak_plot(surface: np.ndarray) -> dict[str, Any]:
    """Places are percentages of the plot, from its top left. Each row is an SVG path."""
    low, high = min(surface.min(), -4), 1.1 * max(surface.max(), LOWEST_TOP)
    step = next(n * 10**power for power in range(9) for n in (1, 2, 5) if n * 10**power > high / 5)

    def down(value: Any) -> Any:
        return 100 * (high - value) / (high - low)

    across, radius = np.linspace(0, 100, len(surface)), len(surface) // 2
    return {
        "rows": ["M" + "L".join(map("{:.1f},{:.1f}".format, across, down(row))) for row in surface],
        "levels": [(level, down(level)) for level in range(0, int(high) + 1, step)],
        "shifts": [(round(radius * (place / 50 - 1)), place) for place in range(0, 101, 25)],
    }
