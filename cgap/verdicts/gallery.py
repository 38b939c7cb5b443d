"""Everything that a verdict depends on. Triage, `identify` and the endpoint share one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.thresholds import Thresholds
from cgap.verdicts.trace_model import TraceModel


@dataclass(frozen=True)
class Reference:
    """A reference photo, and what the audit found."""

    camera: str
    path: str
    sha256: str
    status: str  # confirmed, unconfirmed, repeat, disputed or unusable
    reason: str = ""
    exif_model: str = ""
    width: int = 0
    height: int = 0


@dataclass(frozen=True, eq=False)
class Entry:
    """One sensor, known or not."""

    group: str
    fingerprint: Fingerprint
    sensitivity: float
    caution: str  # the reason code for what its members share, if that is no clear sensor noise
    leads: np.ndarray  # (cameras,): what its members together say for `closest`
    sought: tuple[str, ...] = ()  # the edits for which an unknown group was searched as a whole

    @cached_property
    def claimants(self) -> tuple[str, ...]:
        """The cameras that have references in it, disputed or not."""
        return tuple(sorted({member.camera for member in self.fingerprint.references}))

    @cached_property
    def anchor(self) -> Member:
        """The photo from which turns, scales and offsets are given: the first of the largest."""
        members = self.fingerprint.references or self.fingerprint.members
        return min(members, key=lambda member: (-prod(member.residual.frame), member.path))

    @cached_property
    def references_alone(self) -> Fingerprint:
        references = self.fingerprint.references
        return self.fingerprint.only([m for m in references if m.counted] or references[:1])


@dataclass(frozen=True, eq=False)
class Gallery:
    cameras: tuple[str, ...]  # those with a measurable reference, sorted
    entries: Sequence[Entry]  # those with references first
    references: Sequence[Reference]
    thresholds: Thresholds
    trace_model: TraceModel | None

    @cached_property
    def known(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.claimants]

    @cached_property
    def searched(self) -> tuple[str, ...]:
        """The cameras that have an undisputed fingerprint."""
        return tuple(sorted({name for e in self.entries for name in e.fingerprint.cameras}))

    @cached_property
    def not_searched(self) -> tuple[str, ...]:
        return tuple(sorted({r.camera for r in self.references} - set(self.searched)))

    @cached_property
    def aliases(self) -> list[tuple[str, ...]]:
        """Sets of names whose references come from one sensor."""
        names = dict.fromkeys(entry.fingerprint.cameras for entry in self.entries)
        return [cameras for cameras in names if len(cameras) > 1]

    @cached_property
    def cautions(self) -> dict[str, str]:
        """The reason code for each camera with an artefact, or with too little sensor noise."""
        cautioned = (entry for entry in reversed(self.known) if entry.caution)
        return dict(
            sorted({n: e.caution for e in cautioned for n in e.fingerprint.cameras}.items())
        )

    @cached_property
    def claims(self) -> np.ndarray:
        """(cameras, known entries): whether an entry holds references of a camera."""
        claims = [[camera in entry.claimants for entry in self.known] for camera in self.cameras]
        return np.array(claims, bool).reshape(len(self.cameras), len(self.known))

    @cached_property
    def exif_models(self) -> dict[str, set[str]]:
        models: dict[str, set[str]] = {camera: set() for camera in self.cameras}
        for reference in self.references:
            if reference.exif_model:
                models[reference.camera].add(reference.exif_model)
        return models
