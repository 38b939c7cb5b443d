"""What cgap 0.1.0 stored for two simulated cameras: a case, and its exported fingerprints."""

import tarfile
from pathlib import Path

import pytest

import cgap_jobs
from cgap.verdicts.findings import judge
from cgap_jobs.case.folder import FORMAT, FORMAT_VERSION, Case
from cgap_jobs.case.index import load_photos, stored_records
from simulated import read_rows

CAMERAS = ["camera0"] * 2 + ["camera1"] * 2


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "data" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_its_index_and_fingerprints_give_its_results(stored):
    case = Case.open(stored / "case")
    findings = judge(list(load_photos(case, sorted(stored_records(case)))), case.catalogue())
    rows = read_rows(stored / "case/results.csv")
    assert [f.camera for f in findings] == [row["camera"] for row in rows] == CAMERAS
    assert [f.pce for f in findings] == pytest.approx([float(row["pce"]) for row in rows], rel=0.03)


def test_it_answers_and_can_be_run_again(stored):
    assert [f.camera for f in cgap_jobs.identify(stored / "case", stored / "pool")] == CAMERAS
    summary = cgap_jobs.triage(stored / "pool", stored / "case", known=stored / "known")
    assert summary.results["camera"].to_pylist() == CAMERAS
    assert Case.open(stored / "case").read_json(FORMAT) == {"cgap_case_format": FORMAT_VERSION}
    assert cgap_jobs.verify(stored / "case").changes == []


def test_its_exported_fingerprints_are_used(stored):
    exported = [stored / "cameras.cgap"]
    summary = cgap_jobs.triage(stored / "pool", stored / "new", fingerprints=exported)
    assert summary.results["camera"].to_pylist() == CAMERAS
