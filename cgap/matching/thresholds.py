"""Thresholds from a false-match rate and the number of comparisons."""

from dataclasses import dataclass
from math import erfc, sqrt
from statistics import NormalDist
from typing import Self

from cgap.defaults import FALSE_MATCH_RATE
from cgap.errors import CgapError
from cgap.matching.fitted import TAIL_ALLOWANCE
from cgap.matching.transform import TURNS

# A small case goes on to answer `identify`, so it is not given a lower bar.
FEWEST_COMPARISONS = 100_000
# A search is slow, so far fewer are allowed for. Each of them counts with all its transforms.
FEWEST_SEARCHES = 4_000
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

    def for_each_of(self, tries: int) -> float:
        """The threshold of a match that is yet to be `raised` for so many transforms."""
        fewest = (FEWEST_COMPARISONS + FEWEST_SEARCHES * (tries - 1)) / tries
        return threshold_for(max(self.match_comparisons, fewest), self.false_match_rate)

    def for_best_of(self, tries: int) -> float:
        return raised(self.for_each_of(tries), tries)


def threshold_for(comparisons: float, rate: float) -> float:
    return -TAIL_ALLOWANCE * NormalDist().inv_cdf(rate / comparisons)


def raised(threshold: float, tries: int) -> float:
    """The threshold with the same false-match rate for the best of `tries` scales or shifts."""
    rate = erfc(threshold / TAIL_ALLOWANCE / sqrt(2)) / 2
    return threshold_for(tries, rate) if tries > 1 else threshold
