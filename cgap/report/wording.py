"""A row of results in plain words, alike in the report, on a sheet and on the served page."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from cgap.matching.decision import Reason
from cgap.verdicts.gallery import Gallery

Row = Mapping[str, Any]

# The lowest score of each step, as a multiple of the threshold that was applied.
SCALE = {"moderate": 1, "strong": 3, "very strong": 10}
GROUPED_ONLY = "Grouped; no camera was given"
# With these, a score of 0 means that nothing was left to compare.
COPIES = (Reason.COPY, Reason.EDITED_COPY)
MAY_LACK_A_SCORE = (Reason.SAME_PICTURE, Reason.NOT_COMPARABLE)
MAP_IN_TEXT = re.compile(r"[#.?]{4,}(/[#.?]{4,})+")
MAP_LEGEND = "parts of the photo, row by row: # carries it, . lacks it, ? cannot tell"
BY_VERDICT = {
    "inconclusive": (
        "Inconclusive",
        "There are signs of a known camera, but they are not clear enough to call a match.",
    ),
    "no_match": (
        "No match",
        "No known camera's sensor noise was found in this photo. It may come from another camera, "
        "or editing may have wiped the noise out.",
    ),
    "not_assessable": ("Cannot be assessed", "This picture holds too little to judge it by."),
    "unreadable": ("Unreadable", "This file could not be read as a photo."),
}


class Words(NamedTuple):
    headline: str
    claim: str
    scored: bool
    against: str  # what `pce` was measured against
    references_alone: str  # `pce_references`, or why there is none
    strength: str  # a step of `SCALE`; empty unless a match was scored
    transform: str  # how the photo differs from its camera's own frame
    reason: str


def in_words(row: Row) -> Words:
    reason = row["reason"]
    if row["reason_code"] in (Reason.PARTIAL, Reason.PARTIAL_MATCH) and MAP_IN_TEXT.search(reason):
        reason += f" ({MAP_LEGEND})"
    return Words(
        *_statement(row),
        is_scored(row),
        _against(row),
        _alone(row),
        _strength(row),
        _transform(row),
        reason,
    )


def is_scored(row: Row) -> bool:
    """A copy of a reference is known by its picture, so its score decides nothing."""
    was_impossible = row["pce"] == 0 and row["reason_code"] in MAY_LACK_A_SCORE
    return row["pce"] is not None and row["reason_code"] not in COPIES and not was_impossible


def unknown_group(row: Row, gallery: Gallery) -> str:
    """The photo's group, unless that is a known camera's."""
    is_known = any(e.group == row["group"] and e.fingerprint.cameras for e in gallery.known)
    return "" if is_known else row["group"]


def score_text(pce: float) -> str:
    return f"{pce:z,.1f}"


def time_text(iso: str) -> str:
    moment = datetime.fromisoformat(iso).astimezone(UTC)
    return f"{moment.day} {moment:%B %Y, %H:%M} UTC"


def _statement(row: Row) -> tuple[str, str]:
    camera, code = row["camera"], row["reason_code"]
    if code in COPIES:
        copied = f"This file repeats the picture of a reference photo of the camera “{camera}”."
        kind = "a copy" if code == Reason.COPY else "an edited copy"
        return f"Not scored: {kind}", f"{copied} It is no independent evidence of sensor noise."
    if code == Reason.NO_CAMERA and row["group"]:
        return GROUPED_ONLY, "This photo shares its sensor noise with others of an unknown camera."
    if code == Reason.NO_CAMERA:
        return "Not grouped; no camera was given", "This photo could be linked to no other."
    if code == Reason.PARTIAL_MATCH:
        carries = f"Part of this photo carries the sensor noise of the camera “{camera}”."
        return f"Partial match: {camera}", carries
    if camera:
        return f"Match: {camera}", f"This photo carries the sensor noise of the camera “{camera}”."
    return BY_VERDICT[row["verdict"]]


def _against(row: Row) -> str:
    if row["reason_code"] == Reason.DISPUTED_REFERENCE:
        return f"a disputed reference of {row['closest']}"
    return row["camera"] or (row["closest"] and f"{row['closest']}, the closest camera")


def _alone(row: Row) -> str:
    if row["pce_references"] == 0 and row["same_picture_as"]:
        return "not scored, as they show the same picture"
    return "" if row["pce_references"] is None else score_text(row["pce_references"])


def _strength(row: Row) -> str:
    if not (row["camera"] and is_scored(row) and row["threshold"]):
        return ""
    reached = [step for step, times in SCALE.items() if row["pce"] >= times * row["threshold"]]
    return reached[-1] if reached else next(iter(SCALE))


def _transform(row: Row) -> str:
    if not row["camera"]:
        return ""
    scale, corner = row["scale"] or 1, (row["offset_x"] or 0, row["offset_y"] or 0)
    steps = (
        row["mirrored"] and "mirrored",
        row["rotation"] and f"turned by {row['rotation']}°",
        row["angle"] and f"straightened by {row['angle']:.2g}°",
        scale != 1 and f"scaled to {100 * scale:.4g}%",
        any(corner) and "cut at {}, {} px from the top left".format(*corner),
    )
    return "; ".join(step for step in steps if step)
