"""The whole triage over photos that are already measured and in memory."""

from collections.abc import Callable, Sequence

from cgap.defaults import CROP_BUDGET
from cgap.reading.decoding import read_luma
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
from cgap.verdicts.frame_library import FrameLibrary
from cgap.verdicts.resized_references import mark_resized
from cgap.verdicts.second_look import SecondLook, sizes_within_budget


def triage_photos(
    pool: Sequence[Photo], known: Known = (), *, read: Callable[[str], bytes] | None = None
) -> tuple[list[Finding], Catalogue]:
    """`known` holds (camera, photo) pairs. Returns a finding for each pool photo, in order.

    `read` gives a file's bytes by hash. Without it, only the stored windows are compared: there
    is no second look, and no search for resized or cropped copies.
    """
    known = mark_resized(known, read) if read else known
    thresholds = case_thresholds(len(pool), len({camera for camera, _ in known}))
    linker = start_linker(known, thresholds)
    group_photos(pool, linker)
    catalogue = build_catalogue(linker, known, thresholds)
    looks = second_look_at(pool, catalogue, read) if read else None
    return judge(pool, catalogue, second_look=looks), catalogue


def second_look_at(
    pool: Sequence[Photo], catalogue: Catalogue, read: Callable[[str], bytes]
) -> SecondLook:
    sizes = sizes_within_budget([(p.width, p.height) for p in pool if p.code], CROP_BUDGET)
    return SecondLook(FrameLibrary(catalogue, read), lambda p: read_luma(read(p.sha256)), sizes)
