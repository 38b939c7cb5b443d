"""One method on one draw."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from cgap.errors import CgapError
from cgap.evaluation.draws import Draw
from cgap.evaluation.features import Arrays, Feature
from cgap.evaluation.figures import score
from cgap.evaluation.method import Answers, Task
from cgap.evaluation.roc import PhotoScores
from cgap_jobs.evaluation.cache import DRAWS, Cache, digest, feature_file, feature_folder
from cgap_jobs.evaluation.dataset import Dataset
from cgap_jobs.evaluation.experiment import Row
from cgap_jobs.evaluation.extraction import FAILURE, Need

Datasets = Mapping[str, Dataset]  # by identity


@dataclass(frozen=True)
class Trial:
    dataset: str  # its identity alone, as thousands of trials may travel to workers
    row: Row
    seed: int
    draw: Draw

    @cached_property
    def name(self) -> str:
        """Of its figures in the cache."""
        row = self.row
        options = [group.model_dump() for group in (row.method, row.protocol, row.degradation)]
        key = digest(self.dataset, options, self.seed, self.draw, PhotoScores._fields)
        return f"{DRAWS}/{row.name}/{key}.json"

    def photo_scores(self, cache: Cache) -> list[PhotoScores]:
        return [PhotoScores(*photo) for photo in cache.folder.read_json(self.name)["photos"]]

    def features_by_photo(self) -> dict[int, tuple[Feature, ...]]:
        draw, features = self.draw, self.row.method.features
        references = dict.fromkeys(draw.references, features(reference=True))
        return references | dict.fromkeys(draw.pool + draw.test, features(reference=False))

    def needs(self, datasets: Datasets) -> Iterator[Need]:
        files = datasets[self.dataset].files
        for photo, features in self.features_by_photo().items():
            for feature in features:
                yield files[photo], self.row.degradation, feature


def run_trial(cache: Cache, datasets: Datasets, device: str, trial: Trial) -> None:
    """Score it and store the figures, so that an interrupted run loses no finished draw."""
    dataset, row, draw = datasets[trial.dataset], trial.row, trial.draw

    def load(feature: Feature, photo: int) -> Arrays:
        folder = feature_folder(feature, row.degradation)
        return cache.load(f"{folder}/{feature_file(dataset.files[photo])}")

    failures = {
        photo: str(arrays[FAILURE])
        for photo, features in trial.features_by_photo().items()
        for feature in features
        if FAILURE in (arrays := load(feature, photo))
    }
    references, pool, test = ([p for p in photos if p not in failures] for photos in draw)
    labels = {photo: row.protocol.label_of(dataset.samples[photo]) for photo in references}
    unusable = {dataset.files[photo].path: reason for photo, reason in failures.items()}
    if len(set(labels.values())) < 2:
        path, reason = next(iter(unusable.items()))
        raise CgapError(f"{row.name} can use references of under 2 classes; {path}: {reason}")
    task = Task(labels, pool, test, load, trial.seed, device)
    answers = row.method.answer(task) if test else Answers({})
    figures = score(dataset.samples, row.protocol, draw, answers)
    known = {row.protocol.label_of(dataset.samples[photo]) for photo in draw.references}
    truth = {photo: row.protocol.label_of(dataset.samples[photo]) for photo in draw.test}
    photos = [
        PhotoScores.of(photo, dataset.files[photo].path, true, true in known, answers)
        for photo, true in truth.items()
    ]
    details = {"unusable": unusable, "photos": photos}
    cache.folder.write_json(trial.name, figures | details, indent=None)
