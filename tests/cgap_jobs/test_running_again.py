"""A second run decodes only what the first did not."""

import os

import pytest
from PIL import Image

from simulated import jpeg, picture, read_rows, run_cgap, saved

SIZE = (1200, 800)
# Every decoder notes each photo that it reads, but for the small one with which it warms up.
COUNTING = """
import os, sys

def count(frame, event, _):
    if event == "call" and frame.f_code.co_name == "read_picture":
        if len(frame.f_locals["data"]) > 50_000:
            with open(os.path.dirname(__file__) + "/opened", "a") as log:
                log.write(".")

if "cgap_jobs.execution.decoder_process" in sys.orig_argv:
    sys.settrace(count)
"""


def shrunk(scene, size):
    return saved(picture(5, scene, size=SIZE).resize(size, Image.Resampling.LANCZOS))


@pytest.fixture
def triage(tmp_path):
    """Runs it, and gives the results and the number of times that a photo was opened."""
    files = {f"known/a/{scene}.jpg": jpeg(5, scene, size=SIZE) for scene in range(2)}
    files |= {"known/a/small.jpg": shrunk(3, (900, 600)), "pool/small.jpg": shrunk(10, (1020, 680))}
    files |= {"pool/whole.jpg": jpeg(5, 11, size=SIZE), "sitecustomize.py": COUNTING.encode()}
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)

    def run(*options):
        (tmp_path / "opened").write_text("")
        counting = os.environ | {"PYTHONPATH": str(tmp_path)}
        arguments = "pool", "--known", "known", "--out", "case", *options
        run_cgap("triage", *arguments, cwd=tmp_path, env=counting)
        return read_rows(tmp_path / "case/results.csv"), len((tmp_path / "opened").read_text())

    return run


def test_nothing_is_decoded_again(triage):
    first, opened = triage()
    assert opened == 5
    assert [(row["camera"], row["scale"]) for row in first] == [("a", "0.85"), ("a", "1.0")]
    assert triage() == (first, 0)
    # A case that grows gets a higher threshold, too.
    stricter, opened = triage("--false-match-rate", "1e-5")
    assert all(
        float(a.pop("threshold")) > float(b.pop("threshold"))
        for a, b in zip(stricter, first, strict=True)
    )
    assert (stricter, opened) == (first, 0)


def test_damaged_answers_are_made_anew_and_unused_ones_go(triage, tmp_path):
    first, _ = triage()
    for number, file in enumerate((tmp_path / "case/answers").iterdir()):
        file.write_bytes(file.read_bytes()[: number % 2 * 40])
    again, opened = triage()
    assert opened == 3 and again == first
    (tmp_path / "known/a/0.jpg").unlink()
    triage()
    assert len(list((tmp_path / "case/answers").iterdir())) == 2


def test_without_second_look_no_resized_copy_is_sought(triage):
    rows, _ = triage("--no-second-look")
    assert [row["camera"] for row in rows] == ["", "a"]
