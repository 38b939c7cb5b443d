from .comparing import compare
from .evaluation.job import evaluate
from .handoff.export import export_fingerprints
from .handoff.sheets import write_sheets
from .handoff.verification import verify
from .identification import Identifier, identify
from .training.job import train, tune
from .training.options import TrainingOptions
from .workflow import triage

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
