from pathlib import Path

import pytest

from cgap.errors import CgapError
from cgap_jobs.evaluation.experiment import plan

EXPERIMENTS = Path(__file__).resolve().parents[3] / "jobs" / "experiments"


def test_every_shipped_file_plans():
    planned = plan(sorted(path for path in EXPERIMENTS.iterdir() if path.is_dir()), {})
    assert len({each.heading.title for each in planned}) == len(
        list(EXPERIMENTS.glob("*/[!_]*.toml"))
    )


def test_a_file_takes_its_folders_protocol_and_the_callers_overrides():
    (depth,) = plan([EXPERIMENTS / "cgap-hbsa" / "depth.toml"], {"step_limit": 7, "shots": 5})
    assert [row.method.depth for row in depth.rows] == [1, 2, 3, 4, 5]
    assert {(row.method.step_limit, row.protocol.label) for row in depth.rows} == {(7, "model")}
    assert {name: len(names) for name, names in depth.heading.cameras.items()} == {
        "dresden": 14,
        "vision": 11,
    }


def test_a_setting_multiplies_only_the_methods_that_have_it():
    (grid,) = plan([], {"method": ["default", "multi-ds"], "neighbours": [5, 20], "draws": 2})
    assert [(row.name, row.options(), row.seeds) for row in grid.rows] == [
        ("default", {}, (0, 1)),
        ("multi-ds", {"neighbours": 5}, (0, 1)),
        ("multi-ds", {"neighbours": 20}, (0, 1)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method = 'best'", "unknown method 'best'"),
        ("shot = 5", "no option shot"),
        ("depth = 2", "no option depth for these methods"),
        ("shots = []", "shots is an empty list"),
        ("jpeg = 101", "jpeg cannot be 101"),
        ("shots =", "not TOML"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(CgapError, match=f"mine.toml.*{message}"):
        plan([tmp_path], {})
