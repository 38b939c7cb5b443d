"""One photo against a gallery: from the index's proposals to a ruling and the likeliest cameras."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from cgap.caching import cached
from cgap.clustering.clusters import ROUGH_THRESHOLD
from cgap.clustering.membership import is_established
from cgap.index.edits import Edit, Hints, Search, edited_copies
from cgap.index.proposals import Screening, any_scale, same_grid, same_scale, screen
from cgap.index.shifts import crop_turns
from cgap.matching.comparison import PLAIN_MARGIN, compare
from cgap.matching.decision import Decision, Reason, decide
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.transform import Transform, aligned
from cgap.residuals.photo import Photo
from cgap.verdicts.closest import noise_evidence
from cgap.verdicts.gallery import Entry, Gallery
from cgap.verdicts.rulings import Ruling, Signal, rule_on

SHORTLIST_OF_CAMERAS, SHORTLIST_OF_GROUPS = 16, 4
# A true photo at the threshold has a rough score of about 3.
ROUGH_FOR_CAMERAS = 1.0
LIKELIEST = 2
# A photo that is slightly out of line agrees in part, or faintly.
MISALIGNED = (Reason.TOO_FAINT, Reason.UNMEASURED, Reason.PATCHY, Reason.PARTIAL)


class Examination:
    def __init__(self, photo: Photo, gallery: Gallery, search: Search, *found: Screening) -> None:
        self.photo, self.gallery, self.search = photo, gallery, search
        self._known, self._unknown = found
        self._seeker, self._threshold = self._known.seeker, gallery.thresholds.match
        self._signals: dict[tuple[Entry, Transform], Signal] = {}
        # All the evidence for `closest`, but for its group's and a network's. Weighing it also
        # scores the leading cameras exactly.
        self.leads = self.traces + noise_evidence(self._known, gallery, self.traces)

    @classmethod
    def of_each(cls, photos: Sequence[Photo], gallery: Gallery, search: Search) -> Iterator[Self]:
        """Known cameras do not compete with unknown groups for a place on the shortlist."""
        seekers = [Fingerprint.of(photo) for photo in photos]
        fingerprints, count = [entry.fingerprint for entry in gallery.entries], len(gallery.known)
        transforms = any_scale if search.resized else same_scale
        known = screen(
            seekers,
            fingerprints[:count],
            transforms,
            most=SHORTLIST_OF_CAMERAS,
            least=ROUGH_FOR_CAMERAS,
        )
        unknown = screen(
            seekers,
            fingerprints[count:],
            same_grid,
            most=SHORTLIST_OF_GROUPS,
            least=ROUGH_THRESHOLD,
        )
        for photo, *found in zip(photos, known, unknown, strict=True):
            yield cls(photo, gallery, search, *found)

    @cached
    def traces(self) -> np.ndarray:
        """(cameras,): the log-probability of its processing traces."""
        if self.gallery.trace_model is None or self.photo.traces is None:
            return np.zeros(len(self.gallery.cameras))
        return self.gallery.trace_model.log_probabilities(self.photo.traces[None])[0]

    @cached
    def ruling(self) -> Ruling:
        if not self._is_open:
            return self._unedited
        self._search_edits(self._ranked(self.leads), self._edits)
        ruling = self._ruled()
        is_unexplained = not ruling.signal and not self._unedited.home
        if is_unexplained and Edit.CROP in self.not_searched and self._may_be_cut():
            return ruling._replace(decision=Decision("no_match", Reason.NOT_SEARCHED))
        return ruling

    @property
    def not_searched(self) -> list[Edit]:
        searched = (*self._sought_for_its_group, *self._edits)
        return [edit for edit in Edit if edit not in searched] if self.gallery.known else []

    def ranking(self, extra: np.ndarray | float = 0.0) -> list[str]:
        """The cameras, likeliest first. `extra` is further evidence for each."""
        home, camera = self.ruling.home, self.ruling.camera
        ranked = self._ranked(self.leads + (home.leads if home else 0) + extra)
        return sorted(ranked, key=lambda name: name != camera)

    def against(self, camera: str) -> Signal | None:
        """The best comparison with a camera; None if the photo cannot lie in its frame."""
        signal = self.ruling.signal
        if signal and camera in signal.entry.claimants:
            return signal
        found, entries = self._known, self.gallery.entries
        own = [n for n, q in enumerate(found.queries) if camera in entries[q.place].claimants]
        found.rescore(own)
        if own:
            best = found.queries[own[int(found.scores[own].argmax())]]
            self._signal(entries[best.place], best.transform)
        signals = (s for s in self._signals.values() if camera in s.entry.claimants)
        return max(signals, key=lambda one: one.evidence.score, default=None)

    def against_references(self, signal: Signal) -> float:
        """The PCE that no other pool photo affects."""
        references = signal.entry.references_alone
        if references.key == signal.evidence.fingerprint.key:
            return signal.evidence.pce
        return compare(self._seeker, references, signal.evidence.transform).pce

    @cached
    def _unedited(self) -> Ruling:
        for found, offset in ((self._known, 0), (self._unknown, len(self.gallery.known))):
            for query, _ in found.above(self._threshold - PLAIN_MARGIN):
                self._signal(self.gallery.entries[offset + query.place], query.transform)
        return self._ruled()

    @property
    def _is_open(self) -> bool:
        """Whether a search for edits could change the ruling."""
        decision, signal = self._unedited[:2]
        return bool(self.gallery.known) and (not signal or decision.reason in MISALIGNED)

    @property
    def _sought_for_its_group(self) -> Sequence[str]:
        home = self._unedited.home
        return home.sought if home and is_established(home.fingerprint) else ()

    @property
    def _edits(self) -> list[Edit]:
        allowed = self.search.edits(self._seeker.frame) if self._is_open else ()
        return [edit for edit in allowed if edit not in self._sought_for_its_group]

    def _ranked(self, evidence: np.ndarray) -> list[str]:
        return [self.gallery.cameras[place] for place in np.argsort(-evidence, kind="stable")]

    def _ruled(self) -> Ruling:
        return rule_on(self._seeker, list(self._signals.values()), self._threshold)

    def _signal(self, entry: Entry, transform: Transform) -> Signal:
        if (entry, transform) not in self._signals:
            evidence = compare(self._seeker, entry.fingerprint, transform)
            decision = decide(evidence, self._threshold)
            self._signals[entry, transform] = Signal(entry, evidence, decision)
        return self._signals[entry, transform]

    def _may_be_cut(self) -> bool:
        frame, frames = self._seeker.frame, {one.fingerprint.frame for one in self.gallery.known}
        fitting = (one for one in frames if crop_turns(frame, one) and not aligned(frame, one))
        return self.search.resized and frame not in frames and any(fitting)

    def _search_edits(self, ranking: Sequence[str], edits: Sequence[Edit]) -> None:
        """Until it matches. What stays below its threshold is only the best of many chances."""
        known = sorted(self.gallery.known, key=lambda entry: ranking.index(entry.claimants[0]))
        entries = {entry.fingerprint: entry for entry in known}
        cameras, thresholds = list(entries), self.gallery.thresholds
        hints = Hints(cameras[:LIKELIEST], self.photo.exif_zoom)
        finds = edited_copies(self._seeker, cameras, edits, thresholds.for_best_of, hints)
        for camera, found in finds:
            decision = decide(found, thresholds.for_each_of(found.tries))
            signal = Signal(entries[camera], found, decision)
            if found.near_duplicates or found.score >= thresholds.for_best_of(found.tries):
                self._signals[signal.entry, found.transform] = signal
            if signal.decision.is_match or signal.copy:
                return
