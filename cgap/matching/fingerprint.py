"""A fingerprint is the sum of its members' residuals; a single photo is the smallest one."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cgap.caching import BoundedCache, Key, cached
from cgap.matching.near_duplicates import Signatures
from cgap.matching.sums import Sums
from cgap.matching.transform import Transform
from cgap.matching.warp import Warp
from cgap.residuals.grid import Frame
from cgap.residuals.photo import Photo
from cgap.residuals.quantising import Quantised
from cgap.residuals.residual import FINE_BITS, Residual

# Further photos add little to a fingerprint. They are judged against it like any other.
MOST_MEMBERS = 64

# Sums take 16 times the memory of a stored residual, so they are rebuilt on demand.
# Those that serve one comparison are kept apart, so that they do not displace the groups'.
_sums, _passing_sums = BoundedCache(512 << 20), BoundedCache(96 << 20)
_signatures, _stacked = BoundedCache(96 << 20), BoundedCache(32 << 20)


@dataclass(frozen=True, eq=False)
class Member:
    residual: Residual
    path: str = ""
    sha256: str = ""
    traces: np.ndarray | None = None
    camera: str = ""  # set for references
    transform: Transform = field(default_factory=Transform)  # from the fingerprint's frame
    round: int = 0  # of clustering, in which it joined
    counted: bool = True  # False for a reference that is a near-duplicate of another member
    disputed: bool = False
    provisional: bool = False  # linked to one other photo, with no measure of their camera

    @property
    def turn(self) -> int:
        """Quarter turns anticlockwise from the fingerprint's frame to the photo as stored."""
        return (self.transform.rotation + self.residual.turn) % 4

    def warp(self, frame: Frame) -> Warp:
        return self.transform.warp(self.residual.frame, frame)

    def role(self, in_known_camera: bool) -> str:
        if self.camera:
            repeated = "reference" if self.counted else "repeated reference"
            return "disputed reference" if self.disputed else repeated
        return "pseudo-label" if in_known_camera else "member"


@dataclass(frozen=True, eq=False)
class Fingerprint:
    frame: Frame
    members: tuple[Member, ...]
    size: int = 1  # photos linked, counting near-duplicates and those beyond the cap
    pooled: bool = False  # holds references on their label alone, without a link between them
    # How whole groups of its photos lie in it, such as those of one zoom setting or one crop.
    views: tuple[tuple[Frame, Transform], ...] = ()

    @classmethod
    def of(cls, photo: Photo | Residual, camera: str = "") -> Self:
        if isinstance(photo, Residual):
            return cls(photo.frame, (Member(photo, camera=camera),))
        assert photo.residual
        member = Member(photo.residual, photo.path, photo.sha256, photo.traces, camera)
        return cls(photo.residual.frame, (member,))

    @cached
    def counted(self) -> tuple[Member, ...]:
        return tuple(member for member in self.members if member.counted)

    @cached
    def references(self) -> tuple[Member, ...]:
        return tuple(member for member in self.members if member.camera)

    @cached
    def cameras(self) -> tuple[str, ...]:
        """The names of its undisputed references."""
        return tuple(sorted({member.camera for member in self.references if not member.disputed}))

    @cached
    def key(self) -> Key:
        """Equal for fingerprints with equal sums."""
        return Key((self.frame, *((member.residual, member.transform) for member in self.counted)))

    @property
    def sums(self) -> Sums:
        is_passing = len(self.counted) < 3 or self.key in _passing_sums
        return (_passing_sums if is_passing else _sums).get(self.key, self._added_up)

    @cached
    def summary(self) -> Quantised:
        """Its summed residual, as the index searches it."""
        first, *others = self.counted
        if not others and (first.transform, first.residual.frame) == (Transform(), self.frame):
            return first.residual.quantised
        return Quantised.of(self.sums.values, FINE_BITS)

    def knowing(self, summary: Quantised) -> Self:
        """Take a stored summary, so that a search needs no sums."""
        self.__dict__["summary"] = summary
        return self

    @property
    def signatures(self) -> Signatures:
        """Of all its members, whether they count or not."""
        key = self.key if len(self.counted) == len(self.members) else self.only(self.members).key
        return (_signatures if len(self.members) == 1 else _stacked).get(key, self._signed)

    def moved(self, transform: Transform, frame: Frame) -> "Fingerprint":
        """In a frame in which its own lies as `transform` says."""
        if (transform, frame) == (Transform(), self.frame):
            return self
        members = tuple(replace(m, transform=m.transform.then(transform)) for m in self.members)
        return replace(self, frame=frame, members=members)

    def only(self, members: Iterable[Member]) -> "Fingerprint":
        """Each of these counts."""
        counting = tuple(m if m.counted else replace(m, counted=True) for m in members)
        return Fingerprint(self.frame, counting, len(counting))

    def without(self, dropped: Iterable[Member]) -> "Fingerprint":
        gone = set(dropped)
        return self._derived(tuple(m for m in self.members if m not in gone), self.size)

    def joined(self, added: Iterable[Member], size: int) -> "Fingerprint":
        """With further members, already in this frame, which stand for `size` photos."""
        members = list(self.members)
        for member in added:
            if member.camera or len(members) < MOST_MEMBERS:
                members.append(member)
        return self._derived(tuple(members), self.size + size)

    def _derived(self, members: tuple[Member, ...], size: int) -> "Fingerprint":
        """Its sums come from these where that is less work."""
        result = replace(self, members=members, size=size)
        if result.key == self.key and "summary" in self.__dict__:
            return result.knowing(self.summary)
        added = [m for m in result.counted if m not in self.counted]
        removed = [m for m in self.counted if m not in result.counted]
        if 0 < len(added) + len(removed) < len(result.counted) > 2:
            parts = ([self.only([m]).sums for m in some] for some in (added, removed))
            (_passing_sums if removed else _sums).get(result.key, lambda: self.sums.plus(*parts))
        return result

    def _signed(self) -> Signatures:
        first, *others = self.members
        if others:
            each = (self.only([member]).signatures for member in self.members)
            return Signatures(*map(np.concatenate, zip(*each, strict=True)))
        return Signatures.of(first.residual, first.warp(self.frame), self.only([first]).sums.values)

    def _added_up(self) -> Sums:
        each = (Sums.of(member.residual, member.transform, self.frame) for member in self.counted)
        total = next(each)
        for sums in each:
            for part, more in zip(total, sums, strict=True):
                part += more
        return total
