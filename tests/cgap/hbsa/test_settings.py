import subprocess
import sys

import pytest

from cgap.errors import CgapError
from cgap.hbsa.settings import Architecture, Recipe, preset


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (Architecture, {"variant": "sc"}),
        (Architecture, {"depth": 0}),
        (Architecture, {"depth": 2.0}),
        (Architecture, {"width": 2048}),
        (Architecture, {"input_channels": 2}),
        (Recipe, {"patch": 100}),
        (Recipe, {"epochs": 3}),
        (Recipe, {"steps": None}),
        (Recipe, {"batch": 1}),
        (Recipe, {"seed": -1}),
        (Recipe, {"learning_rate": float("nan")}),
        (Recipe, {"learning_rate": "1e-3"}),
        (Recipe, {"high_pass": "no"}),
        (Recipe, {"schedule": "linear"}),
    ],
)
def test_a_bad_setting_is_named(kind, values):
    with pytest.raises(CgapError, match=next(iter(values))):
        kind(**values)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(CgapError, match="gpu, cpu, paper"):
        preset("tpu")


def test_the_paper_trains_100_epochs_at_one_rate():
    _, recipe = preset("paper")
    assert recipe.total_steps(33) == 200
    assert {recipe.learning_rate_at(step, 200) for step in range(200)} == {0.001}


def test_the_cosine_schedule_rises_then_falls_without_reaching_zero():
    rates = [Recipe(learning_rate=1).learning_rate_at(step, 100) for step in range(100)]
    assert rates[:5] == sorted(rates[:5])
    assert rates[4:] == sorted(rates[4:], reverse=True)
    assert 0.99 < rates[4] <= 1
    assert 0 < rates[-1] < 0.001


def test_settings_load_without_torch():
    script = "import sys, cgap.hbsa.settings; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
