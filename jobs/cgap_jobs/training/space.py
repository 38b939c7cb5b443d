"""The search space of `cgap tune`, from YAML."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

import yaml

from cgap.errors import CgapError
from cgap.hbsa.settings import Architecture, Recipe
from cgap_jobs.case.folder import Location
from cgap_jobs.training.options import TrainingOptions
from cgap_jobs.training.session import Plan

DEFAULT_SPACE = Path(__file__).with_name("search_space.yaml")
SHAPE = ("variant", "depth", "width")
NUMBERS = ("learning_rate", "min_pce")


@dataclass(frozen=True)
class SearchSpace:
    trials: int
    choices: dict[str, list[Any]]
    ranges: dict[str, tuple[float, float]]  # logarithmic

    @classmethod
    def read(cls, location: Location | None = None, trials: int | None = None) -> Self:
        path = DEFAULT_SPACE if location is None else Path(location)
        try:
            return cls._parse(yaml.safe_load(path.read_bytes()), trials)
        except (OSError, yaml.YAMLError, CgapError, TypeError, ValueError) as error:
            raise CgapError(f"cannot use the search space {path}: {error}") from error

    @classmethod
    def _parse(cls, entries: object, trials: int | None) -> Self:
        names = (*SHAPE, *NUMBERS)
        if not isinstance(entries, dict) or not entries.keys() - {"trials"}:
            raise CgapError(f"it must give values for some of {', '.join(names)}")
        in_file = entries.pop("trials", None)
        trials = in_file if trials is None else trials
        if type(trials) is not int or trials < 1:
            raise CgapError(f"trials must be a whole number of at least 1, not {trials!r}")
        choices, ranges = {}, {}
        # YAML reads 1e-3 as text, hence the conversions.
        for name, values in entries.items():
            if name not in names:
                raise CgapError(f"{name!r} is none of trials, {', '.join(names)}")
            if name in NUMBERS and isinstance(values, dict) and values.keys() == {"low", "high"}:
                low, high = ranges[name] = float(values["low"]), float(values["high"])
                if not 0 < low < high:
                    raise CgapError(f"{name} needs 0 < low < high")
            elif isinstance(values, list) and values:
                choices[name] = [float(value) for value in values] if name in NUMBERS else values
            else:
                raise CgapError(f"{name} needs a list of values")
        space = cls(trials, choices, ranges)
        corners: dict[str, Any] = choices | ranges
        for corner in product(*corners.values()):
            plan = varied(
                Plan(Architecture(), Recipe(), 0, "cpu"), dict(zip(corners, corner, strict=True))
            )
            TrainingOptions(min_pce=plan.min_pce)
        return space


def varied(plan: Plan, point: Mapping[str, Any]) -> Plan:
    """The plan at one point of a space."""
    shape = {name: point[name] for name in SHAPE if name in point}
    rate = point.get("learning_rate", plan.recipe.learning_rate)
    return plan._replace(
        architecture=replace(plan.architecture, **shape),
        recipe=replace(plan.recipe, learning_rate=rate),
        min_pce=point.get("min_pce", plan.min_pce),
    )
