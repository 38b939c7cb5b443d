"""A case's network, loaded to answer for files."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from threading import Lock

import numpy as np

from cgap.errors import Unreadable
from cgap.hbsa import weights
from cgap.hbsa.examples import window_of
from cgap.hbsa.inference import log_probabilities
from cgap.reading.decoding import read_window
from cgap_jobs.case.index import Record
from cgap_jobs.case.model import WEIGHTS, ModelFiles, by_shard
from cgap_jobs.execution.runner import Runner
from cgap_jobs.triaging.evidence import ChangedEvidence, decode_apart, read_evidence

# PyTorch and the scan bring their own threads, and not every pool of Numba's takes two callers.
_running = Lock()


class Classifier:
    """One photo at a time and on the CPU, so that every caller gets the same answer."""

    def __init__(self, files: ModelFiles) -> None:
        with _running:
            self._model = weights.from_bytes(files.read(WEIGHTS))

    def scores(self, data: bytes) -> np.ndarray:
        """(cameras,) log-probabilities for a file that could be measured, or `Unreadable`."""
        window = window_of(data, partial(decode_apart, read_window))
        with _running:
            return log_probabilities(self._model.network, self._model.recipe, [window])[0]


def score_pool(
    files: ModelFiles, records: Sequence[Record], runner: Runner, advance: Callable[[int], None]
) -> None:
    """Store the network's answer for each photo that has none yet."""
    for count in runner.map(partial(_score_shard, files), list(by_shard(records).values())):
        advance(count)


@lru_cache(maxsize=1)
def _classifier(files: ModelFiles) -> Classifier:
    return Classifier(files)


def _score_shard(files: ModelFiles, records: Sequence[Record]) -> int:
    scores = files.scores([records[0].shard])
    before = len(scores)
    for record in records:
        if record.sha256 not in scores:
            # The summary and the report count the photos that are left without an answer.
            with suppress(ChangedEvidence, Unreadable):
                data = read_evidence(record.path, record.sha256)
                scores[record.sha256] = _classifier(files).scores(data)
    if len(scores) > before:
        files.write_scores(records[0].shard, scores)
    return len(records)
