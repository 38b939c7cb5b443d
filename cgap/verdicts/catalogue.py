"""Everything that a verdict depends on. Triage, `identify` and the endpoint share one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import numpy as np

from cgap.frames.frame import Size
from cgap.frames.placement import upright
from cgap.grouping.echoes import SYNTHETIC_SHARE
from cgap.grouping.fingerprint import Fingerprint, Member
from cgap.grouping.sum_cache import SumCache
from cgap.grouping.thresholds import Thresholds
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
    echo: float  # the strongest echo in its pattern, as a share of the peak
    leads: np.ndarray  # (cameras,): what its members together say for `closest`

    @property
    def synthetic(self) -> bool:
        return self.echo > SYNTHETIC_SHARE

    @cached_property
    def claimants(self) -> tuple[str, ...]:
        """The cameras that have references in it, disputed or not."""
        return tuple(sorted({member.camera for member in self.fingerprint.references}))


@dataclass(frozen=True, eq=False)
class Catalogue:
    cameras: tuple[str, ...]  # those with a measurable reference, sorted
    entries: Sequence[Entry]
    references: Sequence[Reference]
    thresholds: Thresholds
    trace_model: TraceModel | None
    sums: SumCache = field(default_factory=SumCache)

    def shape_of(self, reference: Member) -> Size:
        """Its width and height once turned into its fingerprint's frame."""
        return upright(self._sizes[reference.sha256], reference.turn)

    def frame_size(self, references: Sequence[Member]) -> Size:
        return max(map(self.shape_of, references), key=lambda shape: (prod(shape), shape))

    @cached_property
    def _sizes(self) -> dict[str, Size]:
        return {r.sha256: (r.width, r.height) for r in self.references}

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
    def places(self) -> list[list[int]]:
        """For each camera, the entries that hold its references."""
        numbered = list(enumerate(self.entries))
        return [[n for n, e in numbered if camera in e.claimants] for camera in self.cameras]

    @cached_property
    def claimed(self) -> np.ndarray:
        return np.array([bool(entry.claimants) for entry in self.entries], bool)

    @cached_property
    def exif_models(self) -> dict[str, set[str]]:
        models: dict[str, set[str]] = {camera: set() for camera in self.cameras}
        for reference in self.references:
            if reference.exif_model:
                models[reference.camera].add(reference.exif_model)
        return models
