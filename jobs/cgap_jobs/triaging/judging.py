"""Judge every record against a stored catalogue, shard by shard."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from threading import Lock

import numpy as np

from cgap.hbsa.fusion import as_evidence
from cgap.verdicts.catalogue import Catalogue
from cgap.verdicts.findings import Finding, judge
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import Record, load_photos
from cgap_jobs.case.model import ModelFiles, StoredModel
from cgap_jobs.execution.runner import Runner
from cgap_jobs.triaging.extraction import batch_size, in_batches

_loading = Lock()


def judge_pool(
    case: Case,
    catalogue_name: str,
    records: Sequence[Record],
    runner: Runner,
    advance: Callable[[int], None],
    model: StoredModel | None = None,
) -> Iterator[Finding]:
    """The stored answers of a `model` take part in `closest`, if it fits the catalogue."""
    network = None
    if model and model.fits(case.catalogue(catalogue_name)):
        network = model.files, model.record.weight
    step = partial(_judge_batch, case, catalogue_name, secrets.token_hex(8), network)
    try:
        for findings in runner.map(step, in_batches(records, batch_size(len(records), runner))):
            yield from findings
            advance(len(findings))
    finally:
        _catalogue.cache_clear()


@lru_cache(maxsize=1)
def _catalogue(case: Case, name: str, run: str) -> Catalogue:
    """Loaded once per process; `run` keeps a long-lived worker from reusing an older one."""
    return case.catalogue(name)


def _judge_batch(
    case: Case,
    name: str,
    run: str,
    network: tuple[ModelFiles, float] | None,
    records: Sequence[Record],
) -> list[Finding]:
    with _loading:
        catalogue = _catalogue(case, name, run)
    evidence = None
    if network:
        files, weight = network
        scores = files.scores({record.shard for record in records})
        silent = np.zeros(len(catalogue.cameras), np.float32)
        evidence = as_evidence(np.stack([scores.get(r.sha256, silent) for r in records]), weight)
    return judge(list(load_photos(case, records)), catalogue, extra_evidence=evidence)
