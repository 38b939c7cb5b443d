"""`cgap identify`: single photos against a case's cameras."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import scipy.fft

from cgap.errors import Unreadable
from cgap.hbsa.fusion import as_evidence
from cgap.index.edits import Search
from cgap.pipeline import case_search
from cgap.residuals.photo import Photo
from cgap.verdicts.findings import Finding
from cgap.verdicts.judging import judge
from cgap_jobs.case.folder import Case, Location
from cgap_jobs.case.model import StoredModel
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.triaging.evidence import read_evidence, with_legacy_hashes
from cgap_jobs.triaging.extraction import LARGEST_SHARD, in_batches
from cgap_jobs.triaging.judging import judging_batches
from cgap_jobs.triaging.migration import current_gallery
from cgap_jobs.triaging.pool import list_files, measure_file
from cgap_jobs.triaging.settings import Settings

if TYPE_CHECKING:
    from cgap_jobs.training.classifier import Classifier

CANDIDATES = 3


class Identifier:
    """A case held in memory. It decides with the case's own fingerprints and thresholds.

    `model_version` names the network that takes part in `closest`, or is None.
    """

    def __init__(self, case: Location) -> None:
        self.case = Case.open(case)
        self.gallery = current_gallery(self.case)
        self.settings = Settings.of(self.case.manifest())
        self.model_version: str | None = None
        self._network: tuple[Classifier, float] | None = None
        model = StoredModel.of(self.case)
        if model and model.fits(self.gallery):
            from cgap_jobs.training import classifier

            self.model_version = model.files.version
            self._network = classifier.Classifier(model.files), model.record.weight

    def judge(self, photos: Sequence[Photo], files: Sequence[bytes]) -> list[Finding]:
        """With the searches of a triage of these photos. `files` are their bytes."""
        read = dict(zip(photos, files, strict=True)).__getitem__
        sizes = ((photo.width, photo.height) for photo in photos if photo.residual)
        findings = self._judge(photos, read, case_search(sizes, self.gallery, self.settings.effort))
        return [
            with_legacy_hashes(finding, BytesIO(data)) if finding.camera else finding
            for finding, data in zip(findings, files, strict=True)
        ]

    def identify(self, photos: Location | Sequence[Location]) -> list[Finding]:
        """A finding for each file, in order, after every search. A folder stands for its files."""
        locations = [photos] if isinstance(photos, str | PathLike) else photos
        files = [file for location in locations for file in list_files([location], confined=True)]
        runner, frames = InProcess(), None if self.settings.crop_budget else ()
        search = Search(self.settings.second_look, frames, frames)
        findings: list[Finding] = []

        def judge_batch(batch: Sequence[Photo]) -> list[Finding]:
            # A lone photo has the cores to itself, and a crop search is mostly transforms.
            with scipy.fft.set_workers(max(runner.workers // len(files), 1)):
                judged = self._judge(batch, _read, search)
            return [with_legacy_hashes(one) if one.camera else one for one in judged]

        for part in in_batches(files, LARGEST_SHARD):
            batches = judging_batches(list(runner.map(measure_file, part)), runner)
            findings += chain.from_iterable(runner.map(judge_batch, batches))
        return findings

    def _evidence(self, photos: Sequence[Photo], read: Callable[[Photo], bytes]) -> np.ndarray:
        """The network's, for `closest`."""
        evidence = np.zeros((len(photos), len(self.gallery.cameras)), np.float32)
        if self._network:
            classifier, weight = self._network
            for number, photo in enumerate(photos):
                if photo.residual:
                    with suppress(Unreadable):
                        evidence[number] = as_evidence(classifier.scores(read(photo)), weight)
        return evidence

    def _judge(
        self, photos: Sequence[Photo], read: Callable[[Photo], bytes], search: Search
    ) -> list[Finding]:
        return judge(
            photos,
            self.gallery,
            candidates=CANDIDATES,
            extra_evidence=self._evidence(photos, read),
            search=search,
        )


def _read(photo: Photo) -> bytes:
    return read_evidence(photo.path, photo.sha256)


def identify(case: Location, photos: Location | Sequence[Location]) -> list[Finding]:
    return Identifier(case).identify(photos)
