import json

import pytest
from PIL import ImageOps

import cgap_jobs
from cgap.errors import CgapError
from simulated import jpeg, picture, run_cgap, saved


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg(5, 0, flat=True))
    (tmp_path / "mirrored.jpg").write_bytes(saved(ImageOps.mirror(picture(5, 1, flat=True))))
    (tmp_path / "other.jpg").write_bytes(jpeg(1, 2, flat=True))
    (tmp_path / "notes.txt").write_text("no photo")
    return tmp_path


def test_command_gives_the_verdict_the_transform_and_the_map(folder):
    lines = run_cgap("compare", "a.jpg", "mirrored.jpg", "--map", cwd=folder).stdout.splitlines()
    assert lines[0] == "match: one camera took both"
    assert "PCE" in lines[1] and lines[1].endswith("mirrored")
    assert "#" * 24 in lines[8]
    answer = json.loads(run_cgap("compare", "a.jpg", "other.jpg", "--json", cwd=folder).stdout)
    assert answer["verdict"] == "no_match" and answer["pce"] < answer["threshold"]


def test_file_that_is_no_photo_is_named_in_either_place(folder):
    for names in (("a.jpg", "notes.txt"), ("notes.txt", "a.jpg")):
        finding = cgap_jobs.compare(*(folder / name for name in names))
        assert (finding.verdict, finding.path) == ("unreadable", str(folder / "notes.txt"))


def test_folder_is_refused(folder):
    with pytest.raises(CgapError, match="holds 4 files"):
        cgap_jobs.compare(folder, folder / "a.jpg")
