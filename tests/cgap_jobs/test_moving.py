"""A case finds its evidence in another place."""

import json
import shutil

import pytest

import cgap_jobs
from cgap.errors import CgapError
from simulated import jpeg, read_rows, run_cgap, write_collection


@pytest.fixture
def first(tmp_path):
    """A folder with `pool`, `photos.zip`, `known` and their `case`."""
    pool, known = write_collection(root := tmp_path / "first", cameras=2, photos=2)
    archive = shutil.make_archive(root / "photos", "zip", pool, "camera0_0.jpg")
    cgap_jobs.triage([pool, archive], root / "case", known=known)
    return root


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_case_that_travels_with_its_evidence_checks_that_evidence(first, tmp_path, carry):
    second = carry(first, tmp_path / "elsewhere/second")
    assert cgap_jobs.verify(second / "case").changes == []
    assert len(cgap_jobs.write_sheets(second / "case", [second / "pool/camera0_0.jpg"])) == 1
    (photo := second / "pool/camera0_1.jpg").write_bytes(jpeg(0, 99))
    assert cgap_jobs.verify(second / "case").changes == [("evidence", str(photo), "changed")]
    summary = cgap_jobs.triage(second / "pool", second / "case")
    assert summary.results.num_rows == 5 and not summary.notices


def test_folder_that_only_has_the_name_of_the_pool_is_not_taken_for_it(first, tmp_path):
    (tmp_path / "pool").mkdir()
    (tmp_path / "pool/camera0_0.jpg").write_bytes(jpeg(1, 99))
    assert cgap_jobs.verify(shutil.move(first / "case", tmp_path)).changes == []


def test_root_serves_verify_sheets_and_triage(first, tmp_path):
    case, mounted = shutil.move(first / "case", tmp_path), first.rename(tmp_path / "year=2027")
    assert {change.what for change in cgap_jobs.verify(case).changes} == {"missing"}
    root = "--root", f"{first}={mounted}"
    assert "no changes" in run_cgap("verify", case, *root).stdout
    assert "1 sheets" in run_cgap("sheets", case, mounted / "pool/camera0_0.jpg", *root).stdout
    run_cgap("triage", mounted / "pool", "--out", case, *root)
    rows = read_rows(tmp_path / "case/results.csv")
    assert len(rows) == 5 and all(row["path"].startswith(f"{mounted}/") for row in rows)
    assert json.loads((tmp_path / "case/manifest.json").read_text())["inputs"]["files_read"] == 0
    assert cgap_jobs.verify(case).changes == []
    with pytest.raises(CgapError, match="no such file or folder"):
        cgap_jobs.verify(case, roots={mounted: tmp_path / "absent"})
    assert "OLD=NEW" in run_cgap("verify", case, "--root", "x", check=False).stderr
