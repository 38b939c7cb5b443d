"""One photo's scores against a catalogue, and the full comparison wherever they are high."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from cgap.caching import cached
from cgap.grouping.comparison import PLAIN_MARGIN, Comparison, compare, plain_score
from cgap.grouping.fingerprint import Fingerprint
from cgap.index.rescoring import Codes
from cgap.index.search import rough_scores
from cgap.residuals.photo import Photo
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.leads import ROUGH_SHARE, log_likelihood_ratio
from cgap.verdicts.searching import Searched, search, worth_scoring


class Scorer:
    """`signals` holds, by entry, the full comparison wherever the plain score was high."""

    def __init__(self, photo: Fingerprint, catalogue: Catalogue, searched: Searched) -> None:
        self.photo, self.catalogue = photo, catalogue
        self.scores, self.is_exact = searched
        self.signals: dict[int, Comparison] = {}
        self._high = catalogue.thresholds.match - PLAIN_MARGIN
        for place, turn in np.argwhere(self.is_exact & (self.scores > self._high)).tolist():
            self._compare(place, turn)

    @classmethod
    def for_each(
        cls, photos: Sequence[Photo], codes: Codes, catalogue: Catalogue
    ) -> Iterator[Self]:
        for photo, *row in zip(photos, *search(codes, catalogue), strict=True):
            yield cls(Fingerprint.of(photo), catalogue, Searched(*row))

    @classmethod
    def for_group(cls, group: Fingerprint, catalogue: Catalogue) -> Self:
        """Against the known cameras alone."""
        known = catalogue.entries[: max(map(max, catalogue.places)) + 1]
        rough = rough_scores([group.signs], [entry.fingerprint.signs for entry in known])
        likeliest = rough[0] * np.float32(ROUGH_SHARE)
        scorer = cls(group, catalogue, Searched(likeliest, np.zeros(likeliest.shape, bool)))
        for _, place, turn in worth_scoring(rough, catalogue).tolist():
            scorer._rescore(place, turn)
        return scorer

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

    @cached
    def _gain(self) -> np.ndarray:
        """For each size of window. For a single photo, it is the root of the summed energy."""
        maps = self.photo.signal, self.photo.energy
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
        self.scores[place, turn] = plain_score(self.photo, fingerprint, turn)
        self.catalogue.sums.keep(fingerprint)
        if self.scores[place, turn] > self._high:
            self._compare(place, turn)

    def _compare(self, place: int, turn: int) -> None:
        fingerprint = self.catalogue.entries[place].fingerprint
        found = compare(self.photo, fingerprint, turn)
        self.catalogue.sums.keep(fingerprint)
        self.scores[place, turn] = found.score
        best = self.signals.get(place)
        if best is None or (found.has_copy, found.score) > (best.has_copy, best.score):
            self.signals[place] = found
