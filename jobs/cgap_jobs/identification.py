"""`cgap identify`: single photos against a case's cameras."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import scipy.fft

from cgap.errors import Unreadable
from cgap.hbsa.fusion import as_evidence
from cgap.residuals.photo import Photo
from cgap.verdicts.findings import Finding, judge
from cgap.verdicts.second_look import SecondLook
from cgap_jobs.case.folder import Case, Location
from cgap_jobs.case.frames import frame_library
from cgap_jobs.case.model import StoredModel
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.triaging.evidence import decode_whole, read_evidence, with_legacy_hashes
from cgap_jobs.triaging.extraction import LARGEST_SHARD, in_batches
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
        self.catalogue = self.case.catalogue()
        self.settings = Settings.of(self.case.manifest())
        self._frames = frame_library(self.case, self.catalogue)
        self.model_version: str | None = None
        self._network: tuple[Classifier, float] | None = None
        model = StoredModel.of(self.case)
        if model and model.fits(self.catalogue):
            from cgap_jobs.training import classifier

            self.model_version = model.files.version
            self._network = classifier.Classifier(model.files), model.record.weight

    def judge(self, photos: Sequence[Photo], files: Sequence[bytes]) -> list[Finding]:
        """`files` are the photos' bytes."""
        read = dict(zip(photos, files, strict=True)).__getitem__
        return self._judge(photos, self._evidence(photos, read), read)

    def identify(self, photos: Location | Sequence[Location]) -> list[Finding]:
        """A finding for each file, in the order given; a folder stands for its files."""
        locations = [photos] if isinstance(photos, str | PathLike) else photos
        files = [file for location in locations for file in list_files([location], confined=True)]
        runner = InProcess()
        findings: list[Finding] = []

        def judge_one(pair: tuple[Photo, np.ndarray]) -> list[Finding]:
            # A lone photo has the cores to itself, and a crop search is mostly transforms.
            with scipy.fft.set_workers(max(runner.workers // len(files), 1)):
                return self._judge([pair[0]], pair[1][None], lru_cache(1)(_read))

        for batch in in_batches(files, LARGEST_SHARD):
            measured = list(runner.map(measure_file, batch))
            pairs = list(zip(measured, self._evidence(measured, _read), strict=True))
            findings += chain.from_iterable(runner.map(judge_one, pairs))
        return findings

    def _evidence(self, photos: Sequence[Photo], read: Callable[[Photo], bytes]) -> np.ndarray:
        """The network's, for `closest`."""
        evidence = np.zeros((len(photos), len(self.catalogue.cameras)), np.float32)
        if self._network:
            classifier, weight = self._network
            for number, photo in enumerate(photos):
                if photo.code:
                    with suppress(Unreadable):
                        evidence[number] = as_evidence(classifier.scores(read(photo)), weight)
        return evidence

    def _judge(
        self, photos: Sequence[Photo], evidence: np.ndarray, read: Callable[[Photo], bytes]
    ) -> list[Finding]:
        looks = None
        if self.settings.second_look:
            sizes = None if self.settings.crop_budget else ()
            looks = SecondLook(self._frames, lambda photo: decode_whole(read(photo)), sizes)
        findings = judge(
            photos,
            self.catalogue,
            candidates=CANDIDATES,
            extra_evidence=evidence,
            second_look=looks,
        )
        for number, photo in enumerate(photos):
            if findings[number].camera:
                findings[number] = with_legacy_hashes(findings[number], BytesIO(read(photo)))
        return findings


def _read(photo: Photo) -> bytes:
    return read_evidence(photo.path, photo.sha256)


def identify(case: Location, photos: Location | Sequence[Location]) -> list[Finding]:
    return Identifier(case).identify(photos)
