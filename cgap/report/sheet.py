"""One page for one match. It shows no picture from the evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cgap.report.rendering import templates
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.peaks import Peak

WIDTH, HEIGHT = 520, 300


def render_sheet(
    row: Mapping[str, Any], peak: Peak, gallery: Gallery, facts: Mapping[str, Any]
) -> str:
    return (
        templates()
        .get_template("sheet.html")
        .render(
            row=row,
            facts=facts,
            members=peak.members,
            ridges=[] if peak.surface is None else _ridges(peak.surface),
            radius=0 if peak.surface is None else len(peak.surface) // 2,
            thresholds=gallery.thresholds,
            threshold=peak.threshold,
            size=(WIDTH, HEIGHT),
        )
    )


def _ridges(surface: np.ndarray) -> list[str]:
    """Each row as an SVG path, back to front, drawn as a landscape."""
    depth, across = np.indices(surface.shape) / (len(surface) - 1)
    x = WIDTH * (0.75 * across + 0.25 * (1 - depth))
    y = HEIGHT * (0.5 + 0.42 * depth - 0.68 * surface / max(surface.max(), 8))
    return ["M" + "L".join(map("{:.1f},{:.1f}".format, *row)) for row in zip(x, y, strict=True)]
