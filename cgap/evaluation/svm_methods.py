"""Multi-DS and its baselines, as methods to evaluate."""

from typing import ClassVar

from pydantic import PositiveFloat, PositiveInt

from cgap.evaluation.features import Feature
from cgap.evaluation.method import Answers, Method, Side, Task
from cgap.methods.classifiers import FeatureSVM, MultiDS
from cgap.methods.features import Family

_DEFAULTS = MultiDS()


class Svm(Method):
    estimator: ClassVar[type[FeatureSVM]] = FeatureSVM

    family: Family
    side: Side = 256
    C: PositiveFloat = _DEFAULTS.C

    def features(self, *, reference: bool) -> tuple[Feature, ...]:
        return (Feature("multi-ds", self.side),)

    def answer(self, task: Task) -> Answers:
        (feature,) = self.features(reference=False)
        classifier = self.estimator(**self.model_dump(exclude={"side"}))
        classifier.fit(task.stack(feature, "features", task.training_rows), task.training_labels())
        pseudo_labels = task.named(task.training_rows, classifier.pseudo_labels_)
        margins = classifier.margins(task.stack(feature, "features", task.test))
        return Answers(
            task.named(task.test, margins.argmax(axis=1)),
            scores=task.by_class(margins),
            pseudo_labels=pseudo_labels if isinstance(classifier, MultiDS) else None,
        )


class SelfCorrectedSvm(Svm):
    estimator = MultiDS

    neighbours: PositiveInt = _DEFAULTS.neighbours
    min_votes: PositiveInt | None = _DEFAULTS.min_votes
    pseudo_C: PositiveFloat = _DEFAULTS.pseudo_C
    retest_all: bool = _DEFAULTS.retest_all
    max_rounds: PositiveInt = _DEFAULTS.max_rounds
