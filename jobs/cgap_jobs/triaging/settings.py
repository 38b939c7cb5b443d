"""The settings of a triage that its manifest keeps, so that later commands decide alike."""

from dataclasses import dataclass, fields
from typing import Any, Self

from cgap.defaults import CROP_BUDGET, FALSE_MATCH_RATE
from cgap.errors import CgapError
from cgap.index.edits import Effort


@dataclass(frozen=True)
class Settings:
    false_match_rate: float = FALSE_MATCH_RATE
    crop_budget: int = CROP_BUDGET
    second_look: bool = True  # whether edited copies are sought
    hash_all: bool = False
    thumbnails: bool = False  # whether the report holds pictures from the evidence

    def __post_init__(self) -> None:
        if self.crop_budget < 0:
            raise CgapError(f"the crop budget cannot be negative: {self.crop_budget}")

    @property
    def effort(self) -> Effort:
        return Effort(self.crop_budget, self.second_look)

    def wants_hashes(self, sha256: str, camera: str) -> bool:
        """Whether a file with this finding is read again, for its MD5 and SHA-1."""
        return bool(camera or (self.hash_all and sha256))

    @classmethod
    def of(cls, facts: dict[str, Any], **named: Any) -> Self:
        """Those `named`, unless None; then those of a run's `facts`; then the defaults."""
        values = facts.get("settings", {}) | {k: v for k, v in named.items() if v is not None}
        return cls(**{one.name: values[one.name] for one in fields(cls) if one.name in values})
