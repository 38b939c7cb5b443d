"""The `cgap` command, and the same jobs as functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cgap_jobs.comparing import compare
    from cgap_jobs.evaluation.job import evaluate
    from cgap_jobs.handoff.export import export_fingerprints
    from cgap_jobs.handoff.sheets import write_sheets
    from cgap_jobs.handoff.verification import verify
    from cgap_jobs.identification import Identifier, identify
    from cgap_jobs.training.job import train, tune
    from cgap_jobs.training.options import TrainingOptions
    from cgap_jobs.triaging.job import triage

__all__ = [
    "Identifier",
    "TrainingOptions",
    "compare",
    "evaluate",
    "export_fingerprints",
    "identify",
    "train",
    "triage",
    "tune",
    "verify",
    "write_sheets",
]

# Loaded on first use, so that `cgap --help` imports none of the science.
_HOMES = {
    "Identifier": "identification",
    "TrainingOptions": "training.options",
    "compare": "comparing",
    "evaluate": "evaluation.job",
    "export_fingerprints": "handoff.export",
    "identify": "identification",
    "train": "training.job",
    "triage": "triaging.job",
    "tune": "training.job",
    "verify": "handoff.verification",
    "write_sheets": "handoff.sheets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
