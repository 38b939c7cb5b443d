"""A fingerprint is the sum of its members' residuals; a single photo is the smallest one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from cgap.caching import cached
from cgap.compiled import kernel
from cgap.residuals.cells import CELL_PIXELS, TURNS, turned
from cgap.residuals.code import Code, fill_blanks
from cgap.residuals.content import SKETCH_SAMPLES
from cgap.residuals.photo import Photo

# Further photos add little to a fingerprint. They are judged against it like any other.
MOST_MEMBERS = 64


@dataclass(frozen=True, eq=False)
class Member:
    path: str
    sha256: str
    code: Code  # turned into the fingerprint's frame, with shared patterns blanked
    traces: np.ndarray
    camera: str = ""  # set for references
    turn: int = 0  # quarter turns anticlockwise from the fingerprint's frame to the photo's
    round: int = 0  # of linking, in which it joined
    counted: bool = True  # False for a reference that repeats another member's picture
    disputed: bool = False
    resized: bool = False  # a reference at another scale than its camera's own
    borrowed: bool = False  # a reference of the same sensor's group at another lens setting

    def role(self, in_known_camera: bool) -> str:
        if self.borrowed:
            return "reference at another lens setting"
        if self.camera:
            repeated = "reference" if self.counted else "repeated reference"
            return "disputed reference" if self.disputed else repeated
        return "pseudo-label" if in_known_camera else "member"

    def turned(self, turn: int) -> Self:
        if turn % TURNS == 0:
            return self
        return replace(self, code=self.code.turned(turn), turn=(self.turn - turn) % TURNS)


class Sums(NamedTuple):
    """Sums over members. Maps are (cells, 4)."""

    residual: np.ndarray  # (cells, 4, 256)
    sketch: np.ndarray  # (cells, 4, 16)
    signal: np.ndarray  # the members' energies: how much fingerprint each cell should hold
    signal_squares: float


@dataclass(frozen=True, eq=False)
class Fingerprint:
    members: tuple[Member, ...]
    size: int = 1  # photos linked, counting copies and those beyond the cap
    pooled: bool = False  # holds references on their label alone, without a link between them

    @classmethod
    def of(cls, photo: Photo, camera: str = "") -> Self:
        assert photo.code is not None and photo.traces is not None
        facts = photo.path, photo.sha256, photo.code, photo.traces, camera
        return cls((Member(*facts, resized=photo.resized),))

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
    def cells(self) -> int:
        return max(member.code.cells for member in self.members)

    @cached
    def response(self) -> float:
        return sum(member.code.response for member in self.members) / len(self.members)

    @cached
    def sums(self) -> Sums:
        empty = Sums(
            np.zeros((self.cells, TURNS, CELL_PIXELS), np.float32),
            np.zeros((self.cells, TURNS, SKETCH_SAMPLES**2), np.float32),
            np.zeros((self.cells, TURNS), np.float32),
            0.0,
        )
        return _accumulate(empty, self.counted, 1)

    @cached
    def lone_code(self) -> Code | None:
        """Where one code is the whole fingerprint, it is compared without being decoded."""
        code = self.counted[0].code if len(self.counted) == 1 else None
        return code if code and code.cells == self.cells else None

    @property
    def holds_sums(self) -> bool:
        return "sums" in self.__dict__

    @cached
    def signal(self) -> np.ndarray:
        """How much fingerprint each cell should hold, (cells, 4)."""
        return self.lone_code.energy() if self.lone_code else self.sums.signal

    @property
    def sketch(self) -> np.ndarray:
        code = self.lone_code
        return code.sketch_values().astype(np.float32) if code else self.sums.sketch

    @cached
    def energy(self) -> np.ndarray:
        """Mean square of the summed residual, (cells, 4)."""
        if len(self.counted) == 1:
            return self.signal
        return cell_products(self.sums.residual, self.sums.residual, 0) / CELL_PIXELS

    @cached
    def signs(self) -> np.ndarray:
        """Sign bits for the search, (cells, 4, 32)."""
        if self.lone_code:
            return self.lone_code.signs()
        signs = np.packbits(self.sums.residual > 0).reshape(self.cells, TURNS, -1)
        fill_blanks(signs, self.signal == 0)
        return signs

    @cached
    def layouts(self) -> tuple[np.ndarray, np.ndarray]:
        """Its members' layouts, (members, 4, cells), and the number of cells that each has."""
        layouts = np.zeros((len(self.members), TURNS, self.cells), np.int8)
        for layout, member in zip(layouts, self.members, strict=True):
            layout[:, : member.code.cells] = member.code.layout[..., 0].T.view(np.int8)
        return layouts, np.array([member.code.cells for member in self.members])

    def products(self, other: "Fingerprint", turn: int) -> np.ndarray:
        """Per cell of their common window, the dot product with `other` turned."""
        if other.lone_code:
            return turned(other.lone_code.products(self.sums.residual, -turn), turn)
        if self.lone_code:
            return self.lone_code.products(other.sums.residual, turn)
        return cell_products(self.sums.residual, other.sums.residual, turn)

    def knowing_signs(self, signs: np.ndarray) -> Self:
        """Take stored sign bits, so that a search needs no sums."""
        self.__dict__["signs"] = signs
        return self

    def with_residual(self, residual: np.ndarray) -> Self:
        """For a trial comparison, with a moved copy of its summed residual."""
        trial = replace(self)
        trial.__dict__.update(sums=self.sums._replace(residual=residual), energy=self.energy)
        return trial

    def release(self) -> None:
        """Free the sums, which take 30 times the memory of a code. They are rebuilt on demand."""
        self.__dict__.pop("sums", None)

    def without(self, dropped: Iterable[Member]) -> "Fingerprint":
        gone = set(dropped)
        return self._derive(tuple(m for m in self.members if m not in gone), self.size)

    def joined(self, added: Iterable[Member], size: int) -> "Fingerprint":
        """With further members, already in this frame, which stand for `size` photos."""
        members = list(self.members)
        for member in added:
            if member.camera or len(members) < MOST_MEMBERS:
                members.append(member)
        return self._derive(tuple(members), self.size + size)

    def turned(self, turn: int) -> Self:
        return replace(self, members=tuple(member.turned(turn) for member in self.members))

    def blanked(self, mask: np.ndarray) -> Self:
        members = tuple(replace(m, code=m.code.blanked(mask)) for m in self.members)
        return replace(self, members=members)

    def _derive(self, members: tuple[Member, ...], size: int) -> "Fingerprint":
        """A fingerprint of `members`, whose sums come from these where that is less work."""
        result = replace(self, members=members, size=size)
        if members == self.members:
            result.__dict__.update({**self.__dict__, "size": size})
        elif result.cells == self.cells:
            added = [m for m in result.counted if m not in self.counted]
            removed = [m for m in self.counted if m not in result.counted]
            if len(added) + len(removed) < len(result.counted):
                residual, sketch, signal, squares = self.sums
                sums = Sums(residual.copy(), sketch.copy(), signal.copy(), squares)
                result.__dict__["sums"] = _accumulate(_accumulate(sums, added, 1), removed, -1)
        return result

    def __getstate__(self) -> dict[str, object]:
        # The sums are cheaper to rebuild than to send to another process.
        return {name: value for name, value in self.__dict__.items() if name != "sums"}


def _accumulate(sums: Sums, members: Iterable[Member], sign: int) -> Sums:
    squares = sums.signal_squares
    for member in members:
        code = member.code
        energy = code.add_to(sums.residual, sign)
        sums.sketch[: code.cells] += sign * code.sketch_values()
        sums.signal[: code.cells] += sign * energy
        squares += sign * float(np.square(energy).sum())
    np.maximum(sums.signal, 0, out=sums.signal)
    return sums._replace(signal_squares=squares)


def in_frame(per_cell: np.ndarray, cells: int, turn: int) -> np.ndarray:
    """The central `cells` of a fingerprint's map, as a photo at `turn` sees them."""
    return turned(per_cell[:cells], turn)


@kernel
def cell_products(first: np.ndarray, second: np.ndarray, turn: int) -> np.ndarray:
    """Per cell of their common window, the dot product of `first` with `second` turned."""
    products = np.empty((min(len(first), len(second)), TURNS), np.float32)
    for cell in range(len(products)):
        for quadrant in range(TURNS):
            a, b = first[cell, quadrant], second[cell, (quadrant - turn) % TURNS]
            total = np.float32(0)
            for i in range(len(a)):
                total += a[i] * b[i]
            products[cell, quadrant] = total
    return products
