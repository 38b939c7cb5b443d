"""The one triage: cluster, enrol, judge. The jobs run these same steps over a stored index."""

from collections.abc import Iterable, Sequence
from itertools import islice

from cgap.clustering.clusters import MOST_GROUPS, MOST_UNLINKED, Clustering
from cgap.defaults import CROP_BUDGET, FALSE_MATCH_RATE
from cgap.index.shifts import sizes_within_budget
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.thresholds import Thresholds
from cgap.residuals.photo import Photo
from cgap.verdicts.enrolment import Known, build_gallery
from cgap.verdicts.examination import Search
from cgap.verdicts.findings import Finding
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.judging import judge

BATCH = 512


def triage_photos(pool: Sequence[Photo], known: Known = ()) -> tuple[list[Finding], Gallery]:
    """`known` holds (camera, photo) pairs. Returns a finding for each pool photo, in order."""
    thresholds = case_thresholds(len(pool), len({camera for camera, _ in known}))
    gallery = enrol(known, pool, thresholds)
    sizes = ((photo.width, photo.height) for photo in pool if photo.residual)
    return judge(pool, gallery, search=case_search(sizes)), gallery


def case_thresholds(
    photos: int, cameras: int, false_match_rate: float = FALSE_MATCH_RATE
) -> Thresholds:
    partners = MOST_UNLINKED + MOST_GROUPS
    return Thresholds.for_case(
        photos, cameras, partners=partners, false_match_rate=false_match_rate
    )


def case_search(
    sizes: Iterable[tuple[int, int]], *, crop_budget: int = CROP_BUDGET, resized: bool = True
) -> Search:
    """`sizes` are those of the pool's measured photos."""
    return Search(resized, sizes_within_budget(sizes, crop_budget))


def cluster(
    photos: Iterable[Photo],
    thresholds: Thresholds,
    *,
    known: Known = (),
    parts: Iterable[Sequence[Fingerprint]] = (),
) -> Clustering:
    """Stream photos through a clustering. `parts` are the fingerprints of earlier ones."""
    clustering = Clustering(thresholds)
    clustering.add([Fingerprint.of(photo, camera) for camera, photo in known if photo.residual])
    for part in parts:
        clustering.round = max([clustering.round, *(m.round for f in part for m in f.members)])
        clustering.add(part, settled=True)
    singles = (Fingerprint.of(photo) for photo in photos if photo.residual)
    while batch := list(islice(singles, BATCH)):
        clustering.add(batch)
    clustering.link_faint()
    return clustering


def enrol(
    known: Known,
    photos: Iterable[Photo],
    thresholds: Thresholds,
    *,
    parts: Iterable[Sequence[Fingerprint]] = (),
) -> Gallery:
    return build_gallery(cluster(photos, thresholds, known=known, parts=parts), known, thresholds)
