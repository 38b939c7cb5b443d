"""The one triage: cluster, enrol, judge. The jobs run these same steps over a stored index."""

from collections.abc import Iterable, Sequence
from itertools import islice

from cgap.clustering.clusters import MOST_GROUPS, MOST_UNLINKED, Clustering
from cgap.defaults import FALSE_MATCH_RATE
from cgap.index.edits import Effort, Search
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.thresholds import Thresholds
from cgap.residuals.grid import Frame
from cgap.residuals.photo import Photo
from cgap.verdicts.enrolment import Known, build_gallery
from cgap.verdicts.findings import Finding
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.judging import judge

BATCH = 512
USUAL_EFFORT = Effort()


def triage_photos(pool: Sequence[Photo], known: Known = ()) -> tuple[list[Finding], Gallery]:
    """`known` holds (camera, photo) pairs. Returns a finding for each pool photo, in order."""
    thresholds = case_thresholds(len(pool), len({camera for camera, _ in known}))
    gallery = enrol(known, pool, thresholds)
    sizes = ((photo.width, photo.height) for photo in pool if photo.residual)
    return judge(pool, gallery, search=case_search(sizes, gallery)), gallery


def compare_photos(
    first: Photo, second: Photo, false_match_rate: float = FALSE_MATCH_RATE
) -> Finding:
    """Did one camera take both? The finding is one's, with the other as the only reference.

    Either may be the edited one, so both ways are tried, the smaller in the larger first.
    """
    thresholds, findings = case_thresholds(2, 1, false_match_rate), []
    larger, smaller = sorted((first, second), key=lambda one: -one.width * one.height)
    for reference, photo in ((larger, smaller), (smaller, larger)):
        known = [(reference.path or "the other photo", reference)]
        findings += judge([photo], enrol(known, [], thresholds))
        if findings[-1].verdict != "no_match":
            return findings[-1]
    return findings[0]


def case_thresholds(
    photos: int, cameras: int, false_match_rate: float = FALSE_MATCH_RATE
) -> Thresholds:
    partners = MOST_UNLINKED + MOST_GROUPS
    return Thresholds.for_case(
        photos, cameras, partners=partners, false_match_rate=false_match_rate
    )


def case_search(
    sizes: Iterable[tuple[int, int]], gallery: Gallery, effort: Effort = USUAL_EFFORT
) -> Search:
    """`sizes` are those of the pool's measured photos."""
    frames = (Frame(max(size), min(size)) for size in sizes)
    return effort.search(frames, [entry.fingerprint for entry in gallery.known])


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
    effort: Effort = USUAL_EFFORT,
) -> Gallery:
    clustering = cluster(photos, thresholds, known=known, parts=parts)
    return build_gallery(clustering, known, thresholds, effort)
