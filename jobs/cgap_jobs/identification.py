"""`cgap identify`: single photos against a case's cameras."""

from collections.abc import Sequence
from os import PathLike

from cgap.residuals.photo import Photo
from cgap.verdicts.findings import Finding, judge
from cgap_jobs.case.folder import Case, Location
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.triaging.extraction import LARGEST_SHARD, in_batches
from cgap_jobs.triaging.pool import list_files, measure_file

CANDIDATES = 3


class Identifier:
    """A case held in memory. It decides with the case's own fingerprints and thresholds."""

    def __init__(self, case: Location) -> None:
        self.case = Case.open(case)
        self.catalogue = self.case.catalogue()

    def judge(self, photos: Sequence[Photo]) -> list[Finding]:
        return judge(photos, self.catalogue, candidates=CANDIDATES)

    def identify(self, photos: Location | Sequence[Location]) -> list[Finding]:
        """A finding for each file, in the order given; a folder stands for its files."""
        locations = [photos] if isinstance(photos, str | PathLike) else photos
        files = [file for location in locations for file in list_files([location])]
        findings = []
        for batch in in_batches(files, LARGEST_SHARD):
            findings += self.judge(list(InProcess().map(measure_file, batch)))
        return findings


def identify(case: Location, photos: Location | Sequence[Location]) -> list[Finding]:
    return Identifier(case).identify(photos)
