"""Judge every record against a stored catalogue, shard by shard."""

import secrets
from collections.abc import Callable, Container, Generator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

import numpy as np

from cgap.frames.frame import Size
from cgap.hbsa.fusion import as_evidence
from cgap.residuals.photo import Photo
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.findings import Candidate, Finding, judge
from cgap.verdicts.frame_library import FrameLibrary
from cgap.verdicts.second_look import SecondLook, sizes_within_budget
from cgap_jobs.case.derived import CaseMemory
from cgap_jobs.case.folder import CATALOGUE, Case
from cgap_jobs.case.frames import frame_library
from cgap_jobs.case.index import Record, exceeds_memory, load_codes, photos_in
from cgap_jobs.case.model import ModelFiles, StoredModel
from cgap_jobs.execution.runner import Runner
from cgap_jobs.triaging.evidence import decode_whole, read_evidence, with_legacy_hashes
from cgap_jobs.triaging.extraction import batch_size, in_batches
from cgap_jobs.triaging.settings import Settings

_loading = Lock()


def judge_pool(
    case: Case,
    catalogue_name: str,
    records: Sequence[Record],
    settings: Settings,
    runner: Runner,
    advance: Callable[[int], None],
    model: StoredModel | None = None,
    absent: Container[str] = (),
) -> Generator[Finding, None, None]:
    """The stored answers of a `model` take part in `closest`, if it fits the catalogue.

    The files at the `absent` paths are not hashed again.
    """
    network = None
    if model and model.fits(case.catalogue(catalogue_name)):
        network = model.files, model.record.weight
    sizes = ((record.width, record.height) for record in records if not record.failure)
    crop_sizes = sizes_within_budget(sizes, settings.crop_budget)
    step = Judging(case, catalogue_name, settings, crop_sizes, network, exceeds_memory(records))
    batches = [
        Batch(batch, {record.path for record in batch if record.path in absent})
        for batch in in_batches(records, batch_size(len(records), runner))
    ]
    try:
        for findings in runner.on_gpus().map(step, batches):
            advance(len(findings))
            yield from findings
    finally:
        _load.cache_clear()


def find_leads(
    case: Case,
    records: Sequence[Record],
    model: StoredModel,
    runner: Runner,
    advance: Callable[[int], None],
) -> Generator[Candidate | None, None, None]:
    """Each record's `closest` with the network's say, from the index alone."""
    settings = Settings(second_look=False)
    step = Judging(
        case, CATALOGUE, settings, frozenset(), (model.files, model.record.weight), False
    )
    batches = in_batches(records, batch_size(len(records), runner))
    try:
        for leads in runner.on_gpus().map(step.leads, batches) if batches else ():
            advance(len(leads))
            yield from leads
    finally:
        _load.cache_clear()


class Batch(NamedTuple):
    records: Sequence[Record]
    absent: set[str]


@dataclass(frozen=True)
class Judging:
    case: Case
    catalogue_name: str
    settings: Settings
    crop_sizes: frozenset[Size]
    network: tuple[ModelFiles, float] | None
    uncached: bool
    # Keeps a long-lived worker from reusing the catalogue of an earlier run.
    run: str = field(default_factory=secrets.token_hex)

    def __call__(self, batch: Batch) -> list[Finding]:
        def needs_hashes(finding: Finding) -> bool:
            is_wanted = finding.camera or (self.settings.hash_all and finding.sha256)
            return bool(is_wanted) and finding.path not in batch.absent

        return [with_legacy_hashes(f) if needs_hashes(f) else f for f in self._judge(batch.records)]

    def leads(self, records: Sequence[Record]) -> list[Candidate | None]:
        return [next(iter(finding.candidates), None) for finding in self._judge(records)]

    def _judge(self, records: Sequence[Record]) -> list[Finding]:
        with _loading:
            catalogue, frames = _load(self.case, self.catalogue_name, self.run)
        evidence = None
        if self.network:
            files, weight = self.network
            scores = files.scores({record.shard for record in records})
            silent = np.zeros(len(catalogue.cameras), np.float32)
            evidence = as_evidence(
                np.stack([scores.get(r.sha256, silent) for r in records]), weight
            )
        looks = None
        if self.settings.second_look:
            looks = SecondLook(frames, _read, self.crop_sizes, CaseMemory(self.case))
        codes = load_codes(self.case, records, uncached=self.uncached)
        photos = photos_in(codes, records)
        return judge(photos, catalogue, extra_evidence=evidence, second_look=looks, codes=codes)


@lru_cache(maxsize=1)
def _load(case: Case, name: str, run: str) -> tuple[Catalogue, FrameLibrary]:
    """Once per process."""
    catalogue = case.catalogue(name)
    return catalogue, frame_library(case, catalogue)


def _read(photo: Photo) -> np.ndarray:
    return decode_whole(read_evidence(photo.path, photo.sha256))
