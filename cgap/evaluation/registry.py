"""Every method by name."""

from collections.abc import Mapping
from typing import Any

from cgap.errors import CgapError
from cgap.evaluation.default_method import Default
from cgap.evaluation.method import Method
from cgap.evaluation.network_method import Network
from cgap.evaluation.prnu_method import Prnu
from cgap.evaluation.svm_methods import SelfCorrectedSvm, Svm
from cgap.methods.classifiers import MultiDS
from cgap.methods.registry import METHOD_NAMES, make_classifier

DEFAULT = "default"


def _svm(name: str) -> Method:
    classifier = make_classifier(name)
    return (SelfCorrectedSvm if isinstance(classifier, MultiDS) else Svm)(family=classifier.family)


METHODS: dict[str, Method] = {
    DEFAULT: Default(),
    "prnu": Prnu(),
    **{name: _svm(name) for name in METHOD_NAMES},
    "paper": Network(),
    "vim": Network(variant="vim", expand=False),
}


def make_method(name: str, settings: Mapping[str, Any] | None = None) -> Method:
    """The method `name`, with those of `settings` that it has."""
    if name not in METHODS:
        raise CgapError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name].pick(METHODS[name].model_dump() | dict(settings or {}))
