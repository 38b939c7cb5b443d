"""Score one photo against a catalogue: roughly against all, then exactly against the shortlist."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from cgap.grouping.comparison import PLAIN_MARGIN, Comparison, compare, plain_score
from cgap.grouping.fingerprint import Fingerprint
from cgap.index.search import rough_scores, shortlist
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.leads import ROUGH_SHARE, log_likelihood_ratio

# A rough score scatters by about 0.8 around its share of the exact one.
ROUGH_MARGIN = 1.75
ROUGH_FOR_GROUPS = 2.4
SHORTLIST_OF_CAMERAS = 12
SHORTLIST_OF_GROUPS = 4


def rough_cut(threshold: float) -> float:
    return ROUGH_SHARE * threshold - ROUGH_MARGIN


class Scorer:
    """`signals` holds, by entry, the full comparison wherever the plain score was high."""

    def __init__(self, photo: Fingerprint, catalogue: Catalogue, rough: np.ndarray) -> None:
        self.photo, self.catalogue = photo, catalogue
        self.scores = rough * np.float32(ROUGH_SHARE)
        self.is_exact = np.zeros(rough.shape, bool)
        self.signals: dict[int, Comparison] = {}
        claimed = catalogue.claimed[: len(rough), None]
        for among, above, most in (
            (claimed, rough_cut(catalogue.thresholds.match), SHORTLIST_OF_CAMERAS),
            (~claimed, ROUGH_FOR_GROUPS, SHORTLIST_OF_GROUPS),
        ):
            for place, turn in shortlist(np.where(among, rough, -np.inf), above=above, most=most):
                self._rescore(place, turn)

    @classmethod
    def for_each(
        cls, photos: Sequence[Fingerprint], catalogue: Catalogue, *, known_only: bool = False
    ) -> Iterator[Self]:
        count = max(map(max, catalogue.places)) + 1 if known_only else len(catalogue.entries)
        signs = [entry.fingerprint.signs for entry in catalogue.entries[:count]]
        rough = rough_scores([photo.signs for photo in photos], signs)
        for photo, row in zip(photos, rough, strict=True):
            yield cls(photo, catalogue, row)
            photo.release()

    def camera_evidence(self) -> np.ndarray:
        """(cameras,): the log-likelihood ratio of the sensor noise for each camera."""
        known = [place for places in self.catalogue.places for place in places]
        expected = np.array([self.expected_score(place) for place in known])
        # A rough score carries only part of the signal, for or against.
        kept = np.where(self.is_exact[known], 1, ROUGH_SHARE)
        ratios = log_likelihood_ratio(self.scores[known] / kept, expected[:, None] * kept)
        starts = np.cumsum([0, *map(len, self.catalogue.places[:-1])])
        return np.maximum.reduceat(ratios, starts)

    def expected_score(self, place: int) -> float:
        """Roughly what this photo would score against an entry if that were its sensor."""
        entry = self.catalogue.entries[place]
        return entry.sensitivity * float(self._gain[: entry.fingerprint.cells][-1])

    @cached_property
    def _gain(self) -> np.ndarray:
        """For each size of window. For a single photo, it is the root of the summed energy."""
        maps = self.photo.sums.signal, self.photo.energy
        signal, energy = (cells.sum(axis=1).cumsum() for cells in maps)
        return signal / np.sqrt(energy + 1e-20)

    def best_against(self, camera: str) -> tuple[float, int]:
        """The exact score against a camera, and its turn."""
        places = self.catalogue.places[self.catalogue.cameras.index(camera)]
        row, turn = np.unravel_index(self.scores[places].argmax(), (len(places), 4))
        self._rescore(places[row], int(turn))
        return float(self.scores[places[row], turn]), int(turn)

    def _rescore(self, place: int, turn: int) -> None:
        if self.is_exact[place, turn]:
            return
        self.is_exact[place, turn] = True
        fingerprint = self.catalogue.entries[place].fingerprint
        self.catalogue.sums.use(fingerprint)
        score = plain_score(self.photo, fingerprint, turn)
        if score > self.catalogue.thresholds.match - PLAIN_MARGIN:
            found = compare(self.photo, fingerprint, turn)
            score = found.score
            best = self.signals.get(place)
            if best is None or (found.has_copy, score) > (best.has_copy, best.score):
                self.signals[place] = found
        self.scores[place, turn] = score
