"""The answer for one photo."""

from dataclasses import dataclass, fields
from typing import NamedTuple

VERDICTS = ("match", "inconclusive", "no_match", "not_assessable", "unreadable")


class Candidate(NamedTuple):
    camera: str
    pce: float
    rotation: int


@dataclass(frozen=True)
class Finding:
    """One row of `results.csv`, and the likeliest cameras."""

    path: str
    sha256: str
    verdict: str
    camera: str = ""
    closest: str = ""
    pce: float | None = None
    rotation: int | None = None
    group: str = ""
    reason: str = ""
    look: str = ""  # what a match rests on: the whole "frame", or in earlier formats a "window"
    scale: float | None = None
    offset_x: int | None = None
    offset_y: int | None = None
    support: str = ""
    disagreement: str = ""
    width: int | None = None
    height: int | None = None
    md5: str = ""
    sha1: str = ""
    reason_code: str = ""
    pce_references: float | None = None
    threshold: float | None = None  # for `pce`, raised for every transform that was tried
    mirrored: bool | None = None
    angle: float | None = None
    not_searched: str = ""
    same_picture_as: str = ""
    exif_model: str = ""
    exif_time: str = ""
    support_map: str = ""  # like `support`, but finer
    candidates: tuple[Candidate, ...] = ()

    def row(self) -> dict[str, object]:
        return {column: getattr(self, column) for column in COLUMNS}

    def as_json(self) -> dict[str, object]:
        candidates = [candidate._asdict() for candidate in self.candidates]
        return self.row() | {"support_map": self.support_map, "candidates": candidates}


DETAILS = ("support_map", "candidates")
COLUMNS = tuple(field.name for field in fields(Finding) if field.name not in DETAILS)
