"""The base of every group of options, which refuses unknown names and bad values."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from cgap.errors import CgapError


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """From those of `values` that this group knows."""
        try:
            return cls(**{name: values[name] for name in values.keys() & cls.model_fields.keys()})
        except ValidationError as error:
            problem = error.errors()[0]
            raise CgapError(
                f"{problem['loc'][0]} cannot be {problem['input']!r}: {problem['msg'].lower()}"
            ) from error

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return self.model_dump(exclude_defaults=True)
