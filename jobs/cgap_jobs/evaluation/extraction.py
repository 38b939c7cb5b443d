"""Extract the features that the cache does not hold yet, reading each photo once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache as memoise
from functools import partial

import numpy as np

from cgap.errors import CgapError, NotAssessable, Unreadable
from cgap.evaluation.degradation import Degradation
from cgap.evaluation.features import Arrays, Feature
from cgap_jobs.evaluation.cache import Cache, feature_file, feature_folder
from cgap_jobs.evaluation.dataset import read_file
from cgap_jobs.execution.isolation import Stopped, isolated
from cgap_jobs.storage import FileInfo
from cgap_jobs.triaging.pool import decoding_seconds

FAILURE = "failure"

Need = tuple[FileInfo, Degradation, Feature]
Wanted = tuple[FileInfo, dict[Degradation, list[Feature]]]


def missing_features(cache: Cache, needs: Iterable[Need]) -> list[Wanted]:
    @memoise
    def stored(feature: Feature, degradation: Degradation) -> set[str]:
        return set(cache.folder.names(feature_folder(feature, degradation)))

    wanted: dict[FileInfo, dict[Degradation, list[Feature]]] = defaultdict(dict)
    for file, degradation, feature in dict.fromkeys(needs):
        if feature_file(file) not in stored(feature, degradation):
            wanted[file].setdefault(degradation, []).append(feature)
    return list(wanted.items())


def extract_shard(cache: Cache, shard: Sequence[Wanted]) -> int:
    """Returns the number of photos."""
    for file, wanted in shard:
        data = read_file(file)
        for degradation, features in wanted.items():
            step = partial(_extract, data, degradation, features)
            try:
                extracted = isolated(step, seconds=decoding_seconds(len(data)))
            except Stopped as ending:
                raise CgapError(f"the decoder {ending} on {file.path}") from ending
            for feature, arrays in zip(features, extracted, strict=True):
                cache.save(f"{feature_folder(feature, degradation)}/{feature_file(file)}", arrays)
    return len(shard)


def _extract(data: bytes, degradation: Degradation, features: Sequence[Feature]) -> list[Arrays]:
    """Where a photo cannot be measured, the reason takes the feature's place."""
    degraded = memoise(partial(degradation.apply, data))
    extracted = []
    for feature in features:
        try:
            extracted.append(feature.extract(degraded()))
        except (Unreadable, NotAssessable) as error:
            extracted.append({FAILURE: np.array(str(error))})
    return extracted
