"""Multi-DS and its baselines, by the names that its paper uses."""

from typing import Any

from cgap.errors import CgapError
from cgap.methods.classifiers import FeatureSVM, MultiDS
from cgap.methods.features import Family

_METHODS: dict[str, tuple[type[FeatureSVM], Family]] = {
    "lbp-svm": (FeatureSVM, "lbp"),
    "cfa-svm": (FeatureSVM, "cfa"),
    "multi-svm": (FeatureSVM, "multi"),
    "lbp-ds": (MultiDS, "lbp"),
    "cfa-ds": (MultiDS, "cfa"),
    "multi-ds": (MultiDS, "multi"),
}

METHOD_NAMES = tuple(_METHODS)


def make_classifier(name: str, **settings: Any) -> FeatureSVM:
    """Return the unfitted classifier `name`, which takes the whole (n, 834) feature matrix."""
    if name not in _METHODS:
        raise CgapError(f"unknown method {name!r}; choose from {', '.join(METHOD_NAMES)}")
    kind, family = _METHODS[name]
    classifier = kind(family=family)
    known = classifier.get_params().keys() - {"family"}
    if unknown := settings.keys() - known:
        raise CgapError(
            f"{name} has no setting {', '.join(sorted(unknown))}; it has {', '.join(sorted(known))}"
        )
    return classifier.set_params(**settings)
