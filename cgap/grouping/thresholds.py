"""Thresholds from a false-match rate and the number of comparisons."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

from cgap.defaults import FALSE_MATCH_RATE
from cgap.errors import CgapError
from cgap.residuals.cells import TURNS

# Measured impostor scores reach further out than Gaussian ones; docs/validation.md has the check.
TAIL_ALLOWANCE = 1.05
# A small case goes on to answer `identify`, so it is not given a lower bar.
FEWEST_COMPARISONS = 100_000
HIGHEST_RATE = 0.1


@dataclass(frozen=True)
class Thresholds:
    """In standard deviations; PCE is the square."""

    match: float
    link: float
    false_match_rate: float  # the accepted chance of one false match, or link, in the whole case
    match_comparisons: int
    link_comparisons: int

    @classmethod
    def for_case(
        cls,
        photos: int,
        cameras: int,
        *,
        partners: int,
        false_match_rate: float = FALSE_MATCH_RATE,
    ) -> Self:
        """`partners` is the most photos and groups that one photo is compared with."""
        if not 0 < false_match_rate <= HIGHEST_RATE:
            raise CgapError(
                f"the false-match rate must lie above 0 and at most {HIGHEST_RATE}, "
                f"not {false_match_rate}"
            )
        matches = photos * cameras * TURNS
        links = max(photos * min(photos // 2, partners) * TURNS, matches)
        match, link = (
            threshold_for(max(count, FEWEST_COMPARISONS), false_match_rate)
            for count in (matches, links)
        )
        return cls(match, link, false_match_rate, matches, links)

    def for_tries(self, tries: int) -> float:
        """The match threshold where each comparison is the best of `tries` scales or shifts."""
        comparisons = max(self.match_comparisons, FEWEST_COMPARISONS) * tries
        return threshold_for(comparisons, self.false_match_rate)


def threshold_for(comparisons: float, rate: float) -> float:
    return -TAIL_ALLOWANCE * NormalDist().inv_cdf(rate / comparisons)


LOWEST_THRESHOLD = threshold_for(FEWEST_COMPARISONS, HIGHEST_RATE)
