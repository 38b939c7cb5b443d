import pytest

from cgap.errors import CgapError
from cgap_jobs.training.space import SearchSpace


def test_the_built_in_space_covers_every_setting():
    space = SearchSpace.read(trials=3)
    assert space.trials == 3
    assert {*space.choices, *space.ranges} == {
        "variant",
        "depth",
        "width",
        "learning_rate",
        "min_pce",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must give values"),
        ("depth: [", "expected"),
        ("depth: [2]", "trials must be"),
        ("trials: 2\ncolour: [red]", "'colour' is none of"),
        ("trials: 2\ndepth: 3", "depth needs a list"),
        ("trials: 2\nvariant: [sc]", "variant must be one of"),
        ("trials: 2\ndepth: [2, 8]\nwidth: [8, 64]", "channels"),
        ("trials: 2\nlearning_rate: {low: 1, high: 0.1}", "0 < low < high"),
        ("trials: 2\nmin_pce: [-1]", "min_pce must be"),
    ],
)
def test_a_bad_space_is_refused_before_any_work(tmp_path, text, cause):
    (tmp_path / "space.yaml").write_text(text)
    with pytest.raises(CgapError, match=cause):
        SearchSpace.read(tmp_path / "space.yaml")
