"""An experiment is a grid of options: each list is an axis, and each point a row of its table."""

import itertools
import posixpath
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import fspath
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveInt

from cgap.errors import CgapError
from cgap.evaluation.degradation import Degradation
from cgap.evaluation.draws import Protocol
from cgap.evaluation.method import Method
from cgap.evaluation.options import Options
from cgap.evaluation.registry import DEFAULT, METHODS, make_method
from cgap_jobs.case.folder import Location
from cgap_jobs.evaluation.dataset import read_text
from cgap_jobs.storage import store_for

SHARED = "_shared.toml"
DEFAULT_DRAWS = 3


class Heading(Options):
    title: str = "Evaluation"
    note: str = ""
    cameras: dict[str, list[str]] = Field(default_factory=dict)  # by layout
    runs: list[dict[str, Any]] = Field(default=[{}], min_length=1)


class Repeats(Options):
    draws: PositiveInt = DEFAULT_DRAWS
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] | None = None


@dataclass(frozen=True)
class Row:
    name: str
    method: Method
    protocol: Protocol
    degradation: Degradation
    seeds: tuple[int, ...]

    def options(self) -> dict[str, Any]:
        """Whatever is not as usual for the method, except the shots."""
        usual = METHODS[self.name].model_dump()
        settings = {name: value for name, value in self.method if value != usual[name]}
        options = self.protocol.changed() | self.degradation.changed() | settings
        return {name: value for name, value in options.items() if name != "shots"}


@dataclass(frozen=True)
class Experiment:
    heading: Heading
    rows: list[Row]


def plan(locations: Iterable[Location], overrides: Mapping[str, Any]) -> list[Experiment]:
    """The experiments in these files and folders, or one of `overrides` alone."""
    experiments = []
    for path in [path for location in locations for path in _files(fspath(location))]:
        shared = posixpath.join(posixpath.dirname(path), SHARED)
        values = (_read(shared) if store_for(shared).is_file(shared) else {}) | _read(path)
        try:
            experiments.append(_expand(values, overrides))
        except CgapError as error:
            raise CgapError(f"{path}: {error}") from error
    return experiments or [_expand({}, overrides)]


def _files(location: str) -> list[str]:
    store = store_for(location)
    if not store.is_folder(location):
        return [location]
    names = [n for n in store.children(location) if n.endswith(".toml") and n != SHARED]
    if not names:
        raise CgapError(f"{location} holds no experiment files")
    return [posixpath.join(location, name) for name in names]


def _read(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise CgapError(f"{path} is not TOML: {error}") from error


def _expand(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> Experiment:
    heading = Heading.pick(values)
    common = {name: value for name, value in values.items() if name not in Heading.model_fields}
    rows: list[Row] = []
    for run in heading.runs:
        grid = {"method": DEFAULT} | common | run
        if "draws" in overrides:
            grid.pop("seeds", None)
        rows += _rows(grid | dict(overrides))
    groups: list[type[Options]] = [
        Repeats,
        Protocol,
        Degradation,
        *(type(row.method) for row in rows),
    ]
    known = {"method"}.union(*(group.model_fields for group in groups))
    if unknown := set(common).union(overrides, *heading.runs) - known:
        raise CgapError(
            f"no option {', '.join(sorted(unknown))} for these methods; "
            f"they have {', '.join(sorted(known))}"
        )
    return Experiment(heading, list(dict.fromkeys(rows)))


def _rows(grid: Mapping[str, Any]) -> Iterator[Row]:
    repeats = Repeats.pick(grid)
    seeds = tuple(dict.fromkeys(repeats.seeds or range(repeats.draws)))
    axes = {
        name: value if isinstance(value, list | tuple) else [value]
        for name, value in grid.items()
        if name not in Repeats.model_fields
    }
    if empty := [name for name, axis in axes.items() if not axis]:
        raise CgapError(f"{empty[0]} is an empty list")
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        name = str(point["method"])
        method = make_method(name, point)
        yield Row(name, method, Protocol.pick(point), Degradation.pick(point), seeds)
