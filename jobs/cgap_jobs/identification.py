"""`cgap identify`: single photos against a case's cameras."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from cgap.hbsa.fusion import as_evidence
from cgap.residuals.photo import Photo
from cgap.verdicts.findings import Finding, judge
from cgap_jobs.case.folder import Case, Location
from cgap_jobs.case.model import StoredModel
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.training.evidence import read_evidence
from cgap_jobs.triaging.extraction import LARGEST_SHARD, in_batches
from cgap_jobs.triaging.pool import list_files, measure_file

if TYPE_CHECKING:
    from cgap_jobs.training.classifier import Classifier

CANDIDATES = 3


class Identifier:
    """A case held in memory. It decides with the case's own fingerprints and thresholds.

    `model_version` names the network that takes part in `closest`, or is None.
    """

    def __init__(self, case: Location) -> None:
        self.case = Case.open(case)
        self.catalogue = self.case.catalogue()
        self.model_version: str | None = None
        self._network: tuple[Classifier, float] | None = None
        model = StoredModel.of(self.case)
        if model and model.fits(self.catalogue):
            from cgap_jobs.training import classifier

            self.model_version = model.files.version
            self._network = classifier.Classifier(model.files), model.record.weight

    def judge(self, photos: Sequence[Photo], files: Sequence[bytes] | None = None) -> list[Finding]:
        """`files` are the photos' bytes. Without them, the network has no say."""
        return self._judge(photos, None if files is None else files.__getitem__)

    def identify(self, photos: Location | Sequence[Location]) -> list[Finding]:
        """A finding for each file, in the order given; a folder stands for its files."""
        locations = [photos] if isinstance(photos, str | PathLike) else photos
        files = [file for location in locations for file in list_files([location])]
        findings = []
        for batch in in_batches(files, LARGEST_SHARD):
            findings += self._judge_on_storage(list(InProcess().map(measure_file, batch)))
        return findings

    def _judge_on_storage(self, photos: Sequence[Photo]) -> list[Finding]:
        return self._judge(photos, lambda n: read_evidence(photos[n].path, photos[n].sha256))

    def _judge(self, photos: Sequence[Photo], read: Callable[[int], bytes] | None) -> list[Finding]:
        evidence = np.zeros((len(photos), len(self.catalogue.cameras)), np.float32)
        if self._network and read:
            classifier, weight = self._network
            for number, photo in enumerate(photos):
                if photo.code:
                    evidence[number] = as_evidence(classifier.scores(read(number)), weight)
        return judge(photos, self.catalogue, candidates=CANDIDATES, extra_evidence=evidence)


def identify(case: Location, photos: Location | Sequence[Location]) -> list[Finding]:
    return Identifier(case).identify(photos)
