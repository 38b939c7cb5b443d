"""The report's list of files: under their camera, with copies behind their picture."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from cgap.report.columns import Columns
from cgap.report.wording import Row, in_words, is_scored, score_text
from cgap.verdicts.findings import VERDICTS

MOST_ROWS = 5000
# However many matches there are, so many files of each other verdict are listed too.
FEWEST_PER_VERDICT = 200
MOST_THUMBNAILS = 500
UNPLACED = {
    "inconclusive": "Inconclusive",
    "no_match": "Linked to no camera",
    "not_assessable": "Files that cannot be assessed",
    "unreadable": "Files that could not be read",
}

# From row numbers to a `data:` address for each, which is empty if there is no picture.
Thumbnails = Callable[[Sequence[int]], Sequence[str]]


def listing(
    results: pa.Table,
    columns: Columns,
    cameras: Sequence[str],
    unknown: Sequence[str],
    sheets: Mapping[str, str],
    thumbnails: Thumbnails | None,
) -> dict[str, Any]:
    """For the page's script. `unknown` names groups; `sheets` has an address for some paths."""
    titles = [*cameras, *(f"Unknown camera {name}" for name in unknown), *UNPLACED.values()]
    section = _sections(columns, cameras, unknown)
    chosen = _in_order(_leading(columns, section), columns, section)
    shown = chosen[~columns.verdict.equal("unreadable")[chosen]][:MOST_THUMBNAILS].tolist()
    pictures = dict(zip(shown, thumbnails(shown), strict=True)) if thumbnails else {}
    rows = [
        _entry(row)
        | {
            "section": int(section[number]),
            "picture": int(columns.picture[number]),
            "sheet": sheets.get(row["path"], ""),
            "thumbnail": pictures.get(number, ""),
        }
        for number, row in zip(chosen.tolist(), results.take(chosen).to_pylist(), strict=True)
    ]
    sizes = np.bincount(section, minlength=len(titles))
    return {
        "total": results.num_rows,
        "cameras": cameras,
        "sections": {int(n): (titles[n], int(sizes[n])) for n in np.unique(section[chosen])},
        # The names of the fields would otherwise be most of the file.
        "fields": list(rows[0]) if rows else [],
        "rows": [list(row.values()) for row in rows],
    }


def _sections(columns: Columns, cameras: Sequence[str], unknown: Sequence[str]) -> np.ndarray:
    section, start = np.full(len(columns.pce), -1), 0
    for labels, names in (
        (columns.camera, cameras),
        (columns.group, unknown),
        (columns.verdict, list(UNPLACED)),
    ):
        own = labels.mapped({name: start + place for place, name in enumerate(names)})
        section, start = np.where(section < 0, own, section), start + len(names)
    return section


def _leading(columns: Columns, section: np.ndarray) -> np.ndarray:
    """Matches first. Where rows must be left out, each camera keeps its best pictures."""
    urgency = columns.verdict.mapped({verdict: place for place, verdict in enumerate(VERDICTS)})
    best_first = np.argsort(-columns.pce, kind="stable")
    is_repeat = _ranks(columns.picture, best_first) > 0
    rank = _ranks(section, best_first[np.argsort(is_repeat[best_first], kind="stable")])
    order = np.lexsort((rank, urgency))
    is_spare = _ranks(urgency, order) >= FEWEST_PER_VERDICT
    return order[np.argsort(is_spare[order], kind="stable")[:MOST_ROWS]]


def _ranks(keys: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each row, how many with its key come before it in `order`."""
    order = order[np.argsort(keys[order], kind="stable")]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    return ranks


def _in_order(chosen: np.ndarray, columns: Columns, section: np.ndarray) -> np.ndarray:
    """By section, and best picture first."""
    keys = chosen, -columns.pce[chosen], columns.is_copy[chosen], section[chosen]
    by_picture: dict[tuple[int, int], list[int]] = {}
    for number in chosen[np.lexsort(keys)]:
        by_picture.setdefault((section[number], columns.picture[number]), []).append(number)
    return np.array([number for numbers in by_picture.values() for number in numbers], int)


def _entry(row: Row) -> dict[str, object]:
    words, score = in_words(row), ""
    if is_scored(row):
        against = "" if row["camera"] else f" against {words.against}"
        needed = f"; threshold {score_text(row['threshold'])}" if row["threshold"] else ""
        score = f"Score {score_text(row['pce'])}{against}{needed}"
    return {
        **{name: row[name] for name in ("path", "sha256", "verdict", "camera", "group")},
        "exif": " · ".join(filter(None, (row["exif_time"], row["exif_model"]))),
        "headline": ", ".join(filter(None, (words.headline, words.strength))),
        "same_picture_as": "" if row["same_picture_as"] in words.reason else row["same_picture_as"],
        "score": score,
        "transform": words.transform,
        "reason": words.reason,
        "not_searched": "" if row["camera"] else row["not_searched"],
    }
