"""The correlation around a match, and the photos that stand behind it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgap.matching.comparison import find_near_duplicates, set_apart
from cgap.matching.echoes import CrossCorrelation
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.thresholds import raised
from cgap.residuals.photo import Photo
from cgap.verdicts.examination import Examination, Search
from cgap.verdicts.gallery import Gallery

RADIUS = 20


class Peak(NamedTuple):
    surface: np.ndarray | None  # by shift, in standard deviations; None if nothing is independent
    members: Sequence[Member]
    threshold: float  # as applied to this photo, in standard deviations


def peak_of(photo: Photo, camera: str, gallery: Gallery) -> Peak:
    (examination,) = Examination.of_each([photo], gallery, Search())
    signal = examination.against(camera)
    assert signal
    fingerprint = signal.entry.fingerprint
    threshold = raised(gallery.thresholds.match, signal.evidence.tries)
    placed = Fingerprint.of(photo).moved(signal.evidence.transform, fingerprint.frame)
    apart = set_apart(placed, fingerprint, find_near_duplicates(placed, fingerprint))
    if not apart:
        return Peak(None, fingerprint.members, threshold)
    cross = CrossCorrelation(*(side.sums.values for side in apart))
    return Peak(cross.around_peak(RADIUS), apart[1].counted, threshold)
