"""Reconcile a photo's decisions against several fingerprints into one ruling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgap.matching import fitted
from cgap.matching.comparison import Evidence, NearDuplicate, compare
from cgap.matching.decision import Decision, Reason, contradicts
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.support import Support, assess_support, support_of_copy
from cgap.verdicts.gallery import Entry

# Of two fingerprints that both match, one wins only if it explains the photo this much better.
CLEAR_LEAD = 1.8


class Signal(NamedTuple):
    """A photo against one entry."""

    entry: Entry
    evidence: Evidence
    decision: Decision

    @property
    def copy(self) -> NearDuplicate | None:
        """The photo and the reference of which it is a copy."""
        pairs = self.evidence.near_duplicates
        return next((pair for pair in pairs if pair.is_copy and pair.second.camera), None)

    def support(self) -> Support | None:
        if self.copy:
            return support_of_copy(self.evidence, self.copy)
        has_signal = self.evidence.blocks and self.decision.verdict != "no_match"
        return assess_support(self.evidence) if has_signal else None


class Ruling(NamedTuple):
    decision: Decision
    signal: Signal | None = None  # on which the decision rests
    home: Entry | None = None  # the sensor that took the photo
    rivals: tuple[str, ...] = ()  # the cameras between which it is in doubt

    @property
    def camera(self) -> str:
        return self.home.fingerprint.cameras[0] if self.home and self.decision.is_match else ""


def rule_on(photo: Fingerprint, signals: Sequence[Signal], threshold: float) -> Ruling:
    """Without a signal from a known camera, the reason is left to the closest one's decision."""
    signals = sorted(signals, key=lambda signal: -signal.evidence.score)
    for signal in signals:
        if signal.copy:
            is_edited = support_of_copy(signal.evidence, signal.copy).is_partial
            return _named(signal, Reason.EDITED_COPY if is_edited else Reason.COPY)
    matches = [signal for signal in signals if signal.decision.is_match]
    matches = [s for s in matches if not any(_outdoes(r.evidence, s.evidence) for r in matches)]
    known = [signal for signal in matches if signal.entry.claimants]
    known.sort(key=lambda signal: not signal.entry.fingerprint.cameras)
    if len({s.entry.fingerprint.cameras or s.entry.claimants for s in known}) > 1:
        names = tuple(sorted({name for signal in known for name in signal.entry.claimants}))
        return Ruling(Decision("inconclusive", Reason.SEVERAL_CAMERAS), known[0], rivals=names)
    if known and _references_split(photo, known[0], threshold):
        return Ruling(Decision("inconclusive", Reason.REFERENCES_DISAGREE), known[0])
    if known:
        return _named(known[0], known[0].decision.reason)

    home = matches[0].entry if matches else None
    claimed = [signal for signal in signals if signal.entry.claimants]
    for signal in claimed:
        # A group of its own explains a signal, unless that lies in a part of the photo.
        stands = not home or signal.decision.reason == Reason.PARTIAL
        if signal.decision.verdict == "inconclusive" and stands:
            return Ruling(signal.decision, signal, home)
    if claimed and claimed[0].evidence.score >= threshold and home:
        return Ruling(Decision("no_match", Reason.OTHER_BODY), claimed[0], home)
    return Ruling(Decision("no_match", Reason.NO_CAMERA), home=home)


def _outdoes(rival: Evidence, found: Evidence) -> bool:
    # A match with a single photo rests on an assumed strength, and yields to a measured one.
    is_surer = not found.is_measured and rival.is_measured and rival.strength > found.strength
    is_comparable = rival.is_measured or (
        not found.is_measured and not rival.fingerprint.references
    )
    return is_surer or (is_comparable and rival.share > CLEAR_LEAD * found.share)


def _named(signal: Signal, reason: Reason) -> Ruling:
    cameras = signal.entry.fingerprint.cameras
    if len(cameras) == 1:
        return Ruling(Decision("match", reason), signal, signal.entry)
    doubt = Reason.SEVERAL_NAMES if cameras else Reason.DISPUTED_REFERENCE
    return Ruling(Decision("inconclusive", doubt), signal, signal.entry, cameras)


def _references_split(photo: Fingerprint, signal: Signal, threshold: float) -> bool:
    """Whether the photo links to some pooled references that as many others contradict."""
    pooled = signal.entry.fingerprint
    if not pooled.pooled:
        return False
    alone = (pooled.only([member]) for member in pooled.references if member.counted)
    found = [compare(photo, one, signal.evidence.transform) for one in alone]
    best = max(found, key=lambda one: one.score)
    if best.score < threshold:
        return False
    scores, due = np.array([(one.score, one.predicted * best.share) for one in found]).T
    return bool(contradicts(scores, due).sum() >= (scores > fitted.LEAST_SHARE * due).sum())
