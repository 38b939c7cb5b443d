"""Judge every record against a stored gallery, batch by batch."""

import secrets
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import ceil
from threading import Lock
from typing import NamedTuple

import numpy as np

from cgap.hbsa.fusion import as_evidence
from cgap.index.edits import Search
from cgap.pipeline import case_search
from cgap.verdicts.findings import Finding
from cgap.verdicts.gallery import Gallery
from cgap.verdicts.judging import judge
from cgap_jobs.case.folder import GALLERY, Case
from cgap_jobs.case.index import Record, exceeds_memory, load_photos
from cgap_jobs.case.model import ModelFiles, StoredModel
from cgap_jobs.execution.runner import Runner
from cgap_jobs.triaging.evidence import with_legacy_hashes
from cgap_jobs.triaging.extraction import Item, in_batches
from cgap_jobs.triaging.settings import Settings

# A batch is screened together, which pays from a few dozen photos on. Each takes up to 512 KiB.
LARGEST_BATCH = 64

_loading = Lock()


def judging_batches(items: Sequence[Item], runner: Runner) -> list[Sequence[Item]]:
    """As few as keep every worker busy."""
    rounds = ceil(len(items) / (LARGEST_BATCH * runner.workers))
    return in_batches(items, ceil(len(items) / (rounds * runner.workers))) if items else []


def judge_pool(
    case: Case,
    gallery_name: str,
    records: Sequence[Record],
    settings: Settings,
    runner: Runner,
    advance: Callable[[int], None],
    model: StoredModel | None = None,
    absent: Collection[str] = (),
) -> Generator[Finding, None, None]:
    """The stored answers of a `model` take part in `closest`, if it fits the gallery.

    The files at the `absent` paths are not hashed again.
    """
    network, gallery = None, case.gallery(gallery_name)
    if model and model.fits(gallery):
        network = model.files, model.record.weight
    sizes = ((record.width, record.height) for record in records if not record.failure)
    search = case_search(sizes, gallery, settings.effort)
    del gallery  # from S3 it is a copy, and each process that judges has its own
    step = Judging(case, gallery_name, search, network, exceeds_memory(records), settings)
    batches = [
        Batch(batch, {r.path for r in batch if r.path in absent} if absent else set())
        for batch in judging_batches(records, runner)
    ]
    yield from _each(step, batches, runner, advance)


def find_leads(
    case: Case,
    records: Sequence[Record],
    model: StoredModel,
    runner: Runner,
    advance: Callable[[int], None],
) -> Generator[Finding, None, None]:
    """Each record's `closest` with the network's say. No edit is sought again."""
    search = Search(Settings.of(case.manifest()).second_look, deep=(), slowest=(), always=())
    step = Judging(case, GALLERY, search, (model.files, model.record.weight))
    yield from _each(step.judge, judging_batches(records, runner), runner, advance)


def _each(
    step: Callable[[Item], list[Finding]],
    batches: Sequence[Item],
    runner: Runner,
    advance: Callable[[int], None],
) -> Generator[Finding, None, None]:
    try:
        for findings in runner.on_gpus().map(step, batches) if batches else ():
            advance(len(findings))
            yield from findings
    finally:
        _load.cache_clear()


class Batch(NamedTuple):
    records: Sequence[Record]
    absent: set[str]


@dataclass(frozen=True)
class Judging:
    case: Case
    gallery_name: str
    search: Search
    network: tuple[ModelFiles, float] | None
    uncached: bool = False
    settings: Settings = field(default_factory=Settings)
    # Keeps a long-lived worker from reusing the gallery of an earlier run.
    run: str = field(default_factory=secrets.token_hex)

    def __call__(self, batch: Batch) -> list[Finding]:
        def needs_hashes(finding: Finding) -> bool:
            is_wanted = self.settings.wants_hashes(finding.sha256, finding.camera)
            return is_wanted and finding.path not in batch.absent

        return [with_legacy_hashes(f) if needs_hashes(f) else f for f in self.judge(batch.records)]

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        with _loading:
            gallery = _load(self.case, self.gallery_name, self.run)
        evidence = None
        if self.network:
            files, weight = self.network
            scores = files.scores({record.shard for record in records})
            silent = np.zeros(len(gallery.cameras), np.float32)
            evidence = as_evidence(
                np.stack([scores.get(r.sha256, silent) for r in records]), weight
            )
        photos = list(load_photos(self.case, records, uncached=self.uncached))
        return judge(photos, gallery, extra_evidence=evidence, search=self.search)


@lru_cache(maxsize=1)
def _load(case: Case, name: str, run: str) -> Gallery:
    """Once per process."""
    return case.gallery(name)
