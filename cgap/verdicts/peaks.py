"""A closer look at one photo: its correlation peak, and what its row of results leaves out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgap.index.edits import Search
from cgap.matching.comparison import find_near_duplicates, set_apart
from cgap.matching.echoes import CrossCorrelation
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.residuals.photo import Photo
from cgap.verdicts.examination import Examination
from cgap.verdicts.findings import Candidate
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.judging import finding_of

RADIUS = 20
MOST_CAMERAS = 20


class Review(NamedTuple):
    candidates: Sequence[Candidate]
    support_map: str
    surface: np.ndarray | None = None  # by shift, in standard deviations
    members: Sequence[Member] = ()  # of the fingerprint, without the photo and its copies


def review(photo: Photo, camera: str, gallery: Gallery, search: Search) -> Review:
    """There is no surface if nothing of `camera` could be compared with the photo."""
    (examination,) = Examination.of_each([photo], gallery, search)
    finding = finding_of(examination, 0, MOST_CAMERAS)
    found = Review(finding.candidates, finding.support_map)
    if not (signal := examination.against(camera)):
        return found
    fingerprint = signal.entry.fingerprint
    placed = Fingerprint.of(photo).moved(signal.evidence.transform, fingerprint.frame)
    if not (apart := set_apart(placed, fingerprint, find_near_duplicates(placed, fingerprint))):
        return found
    cross = CrossCorrelation(*(side.sums.values for side in apart))
    return found._replace(surface=cross.around_peak(RADIUS), members=apart[1].counted)
