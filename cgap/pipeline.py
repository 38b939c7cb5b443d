"""The whole triage over photos that are already measured and in memory."""

from collections.abc import Sequence

from cgap.residuals.photo import Photo
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.enrolment import (
    Known,
    build_catalogue,
    case_thresholds,
    group_photos,
    start_linker,
)
from cgap.verdicts.findings import Finding, judge


def triage_photos(pool: Sequence[Photo], known: Known = ()) -> tuple[list[Finding], Catalogue]:
    """`known` holds (camera, photo) pairs. Returns a finding for each pool photo, in order."""
    thresholds = case_thresholds(len(pool), len({camera for camera, _ in known}))
    linker = start_linker(known, thresholds)
    group_photos(pool, linker)
    catalogue = build_catalogue(linker, known, thresholds)
    return judge(pool, catalogue), catalogue
