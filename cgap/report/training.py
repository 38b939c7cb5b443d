"""The geometry of the report's section on the network. Places are shares of a plot's sides."""

from collections import Counter
from typing import Any

from cgap.hbsa.record import TrainingRecord

MOST_CAMERAS = 40


def training_section(record: TrainingRecord) -> dict[str, Any]:
    last_step = record.curve[-1].step
    top_loss = max(point.loss for point in record.curve) or 1
    trial_losses = [trial.loss for trial in record.trials if trial.loss is not None]
    return {
        "record": record,
        "top_loss": top_loss,
        "loss": [(point.step / last_step, point.loss / top_loss) for point in record.curve],
        "accuracy": [(point.step / last_step, point.accuracy) for point in record.curve],
        "top_trial_loss": max(trial_losses, default=0) or 1,
        **_confusion(record),
    }


def _confusion(record: TrainingRecord) -> dict[str, Any]:
    """Where cameras must be left out, those with the most errors stay."""
    counts = Counter((camera, answer) for _, camera, answer in record.held_out)
    errors = Counter(side for pair in counts.elements() if pair[0] != pair[1] for side in pair)
    involved = sorted({side for pair in counts for side in pair})
    shown = sorted(sorted(involved, key=lambda camera: -errors[camera])[:MOST_CAMERAS])
    rows = [(record.cameras[row], [counts[row, column] for column in shown]) for row in shown]
    return {"confusion": rows, "left_out": len(involved) - len(shown)}
