"""Score one draw, and sum up several. Rates are in percent, and None where nothing was counted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import mean
from typing import Any

from scipy import stats

from cgap.evaluation.draws import Draw, Protocol, Sample
from cgap.evaluation.method import Answers

Figures = dict[str, Any]

MEANS = (
    "accuracy",
    "other_scene",
    "true_match_rate",
    "false_match_rate",
    "pseudo_label_precision",
    "pseudo_labels",
    "tested",
    "unanswered",
    "steps",
    "full_steps",
)


def score(samples: Sequence[Sample], protocol: Protocol, draw: Draw, answers: Answers) -> Figures:
    """A test photo without an answer counts as an error."""
    truth = [protocol.label_of(sample) for sample in samples]
    known = {truth[row] for row in draw.references}
    seen = {(truth[row], samples[row].scene) for row in draw.references}
    findable = [row for row in draw.test if truth[row] in known]
    elsewhere = [row for row in findable if (truth[row], samples[row].scene) not in seen]

    def right(labels: Mapping[int, str], rows: Sequence[int]) -> int:
        return sum(labels.get(row) == truth[row] for row in rows)

    correct = right(answers.closest, findable)
    figures = dict.fromkeys((*MEANS, "false_matches")) | answers.facts
    figures |= {
        "accuracy": _percent(correct, len(findable)),
        "other_scene": _percent(right(answers.closest, elsewhere), len(elsewhere)),
        "correct": correct,
        "tested": len(findable),
        "unanswered": sum(row not in answers.closest for row in findable),
    }
    if answers.matches is not None:
        true_matches = right(answers.matches, findable)
        figures["true_match_rate"] = _percent(true_matches, len(findable))
        figures["false_matches"] = false_matches = len(answers.matches) - true_matches
        figures["false_match_rate"] = _percent(false_matches, len(draw.test))
    if (added := answers.pseudo_labels) is not None:
        figures["pseudo_labels"] = len(added)
        figures["pseudo_label_precision"] = _percent(right(added, list(added)), len(added))
    confusion = Counter((truth[row], answers.closest.get(row, "")) for row in findable)
    return figures | {"confusion": [[*pair, count] for pair, count in sorted(confusion.items())]}


def summarise(draws: Sequence[Figures]) -> Figures:
    """Means over draws, except that false matches and the confusion matrix are sums."""
    summary: Figures = {}
    for name in (*MEANS, "false_matches"):
        values = [figures[name] for figures in draws if figures[name] is not None]
        summary[name] = (mean if name in MEANS else sum)(values) if values else None
    confusion: Counter[tuple[str, str]] = Counter()
    for figures in draws:
        confusion.update({(true, given): count for true, given, count in figures["confusion"]})
    low, high = accuracy_interval(draws)
    return summary | {
        "accuracy_low": low,
        "accuracy_high": high,
        "confusion": [[*pair, count] for pair, count in sorted(confusion.items())],
    }


def accuracy_interval(draws: Sequence[Figures]) -> tuple[float, float]:
    """95%: it covers both Student's interval over draws and Wilson's over one draw's photos.

    Draws reuse the same photos, so their spread alone would shrink to nothing as they multiply.
    """
    accuracies = [figures["accuracy"] for figures in draws]
    centre, photos = mean(accuracies), round(mean(figures["tested"] for figures in draws))
    wilson = stats.binomtest(round(centre * photos / 100), photos).proportion_ci(method="wilson")
    half = stats.t.ppf(0.975, len(draws) - 1) * stats.sem(accuracies) if len(draws) > 1 else 0
    low, high = min(100 * wilson.low, centre - half), max(100 * wilson.high, centre + half)
    return float(max(low, 0)), float(min(high, 100))


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
