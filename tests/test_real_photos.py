"""The outside checks on real photos, where they lie beside the checkout."""

import os
import subprocess
import sys

import pytest


def check(shared, tool, *arguments):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, shared / "tools" / tool, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]


@pytest.mark.parametrize(
    ("photos", "options", "needs"),
    [
        ("crops", ["--shots", "1"], ["closest>=89", "matched>=65"]),
        ("crops", ["--shots", "5", "--siblings-unknown"], ["closest>=96", "matched>=65"]),
        ("originals", ["--shots", "1"], ["closest>=96", "matched>=85"]),
    ],
)
def test_scores_hold(shared, photos, options, needs):
    needs = ["--need", "wrong<=0", "pair_precision>=99.9", *needs]
    check(shared, "score.py", shared / "photos" / photos, *options, "--seeds", "0", *needs)


@pytest.mark.parametrize("options", [[], ["--resized"]])
def test_every_form_of_a_photo_gets_its_verdict(shared, options):
    check(shared, "forms.py", *options)


def test_everyday_traps_give_no_false_match(shared):
    check(shared, "traps.py")
