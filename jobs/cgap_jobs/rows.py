"""Long lists of tuples, in a third of the memory that their objects would take."""

import pickle
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

Row = TypeVar("Row", bound=tuple)


class Rows(Sequence[Row]):
    """It only grows. `make` turns a plain tuple into a row, as a named tuple's `_make` does."""

    def __init__(self, make: Callable[[tuple], Row], rows: Iterable[Row] = ()) -> None:
        self._make, self._data, self._ends = make, bytearray(), array("q", [0])
        self.extend(rows)

    def extend(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.append(row)

    def append(self, row: Row) -> None:
        self._data += pickle.dumps(tuple(row))  # these bytes never leave the process
        self._ends.append(len(self._data))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return Selection(self, range(len(self))[place])
        place = range(len(self))[place]
        return self._make(pickle.loads(self._data[self._ends[place] : self._ends[place + 1]]))

    def __reduce__(self) -> tuple:
        return list, (list(self),)


class Selection(Sequence[Row]):
    """The rows at some places, without a copy. Only they travel to a worker, as a list."""

    def __init__(self, rows: Sequence[Row], places: range | np.ndarray) -> None:
        self._rows, self._places = rows, places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, place: Any) -> Any:
        found: Any = self._places[place]
        return Selection(self._rows, found) if isinstance(place, slice) else self._rows[found]

    def __iter__(self) -> Iterator[Row]:
        return map(self._rows.__getitem__, self._places)

    def __reduce__(self) -> tuple:
        return list, (list(self),)


def in_path_order(make: Callable[[tuple], Row], rows: Iterable[Row]) -> Sequence[Row]:
    """The last row for each path, which is a row's first field."""
    kept, places = Rows(make), {}
    for row in rows:
        places[row[0]] = len(kept)
        kept.append(row)
    return Selection(kept, np.fromiter(map(places.get, sorted(places)), np.int64, len(places)))
