import pytest

from cgap.evaluation.draws import Draw, Protocol, Sample
from cgap.evaluation.figures import accuracy_interval, score, summarise
from cgap.evaluation.method import Answers

SAMPLES = [Sample(text[0], scene=text[1]) for text in ("a1", "b1", "a1", "a2", "b1", "b2", "c1")]
DRAW = Draw([0, 1], [2, 3, 4, 5, 6], [2, 3, 4, 5, 6])
CLOSEST = {2: "a", 3: "b", 4: "b", 6: "a"}


def test_figures_of_a_draw_counted_by_hand():
    answers = Answers(CLOSEST, {2: "a", 3: "b", 6: "a"}, {2: "a", 4: "b", 5: "b", 6: "a"})
    figures = score(SAMPLES, Protocol(), DRAW, answers)
    expected = {
        "accuracy": 50,
        "other_scene": 0,
        "unanswered": 1,
        "true_match_rate": 25,
        "false_matches": 2,
        "false_match_rate": 40,
        "pseudo_labels": 4,
        "pseudo_label_precision": 75,
        "confusion": [["a", "a", 1], ["a", "b", 1], ["b", "", 1], ["b", "b", 1]],
    }
    assert {name: figures[name] for name in expected} == expected
    twice = summarise([figures, figures])
    assert (twice["accuracy"], twice["false_matches"], twice["confusion"][0][2]) == (50, 4, 2)


def test_a_classifier_has_no_match_rates():
    summary = summarise([score(SAMPLES, Protocol(), DRAW, Answers(CLOSEST))])
    assert summary["false_matches"] is summary["true_match_rate"] is None


@pytest.mark.parametrize(
    ("accuracies", "photos", "expected"),
    [
        ([90], 100, (82.56, 94.48)),  # Wilson's
        ([90] * 20, 100, (82.56, 94.48)),
        ([50, 60, 70], 1000, (35.16, 84.84)),  # Student's
        ([1, 99], 100, (0, 100)),
    ],
)
def test_interval(accuracies, photos, expected):
    draws = [{"accuracy": accuracy, "tested": photos} for accuracy in accuracies]
    assert accuracy_interval(draws) == pytest.approx(expected, abs=0.01)
