"""Extract the features that the cache does not hold yet, reading each photo once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache as memoise

import numpy as np

from cgap.errors import NotAssessable, Unreadable
from cgap.evaluation.degradation import Degradation
from cgap.evaluation.features import Feature
from cgap_jobs.evaluation.cache import Cache, feature_file, feature_folder
from cgap_jobs.evaluation.dataset import read_file
from cgap_jobs.storage import FileInfo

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
    """A photo that cannot be measured is stored as the reason. Returns the number of photos."""
    for file, wanted in shard:
        data, degrade = read_file(file), memoise(Degradation.apply)
        for degradation, features in wanted.items():
            for feature in features:
                try:
                    arrays = feature.extract(degrade(degradation, data))
                except (Unreadable, NotAssessable) as error:
                    arrays = {FAILURE: np.array(str(error))}
                cache.save(f"{feature_folder(feature, degradation)}/{feature_file(file)}", arrays)
            degrade.cache_clear()
    return len(shard)
