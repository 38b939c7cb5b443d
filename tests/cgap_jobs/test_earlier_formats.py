"""What cgap 0.1.0 and 0.2.0 stored for two simulated cameras: a case and exported fingerprints.

Both were made in `/evidence`. The case of format 2 has a trained network.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

import cgap_jobs
from cgap.verdicts.findings import judge
from cgap_jobs.case.folder import FORMAT, FORMAT_VERSION, Case
from cgap_jobs.case.index import load_photos, stored_records
from simulated import read_rows

CAMERAS = ["camera0"] * 2 + ["camera1"] * 2


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture
def stored(tmp_path, version):
    with tarfile.open(Path(__file__).parents[1] / "data" / f"format-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_its_index_and_fingerprints_give_its_results(stored):
    case = Case.open(stored / "case")
    findings = judge(list(load_photos(case, sorted(stored_records(case)))), case.gallery())
    rows = read_rows(stored / "case/results.csv")
    assert [f.camera for f in findings] == [row["camera"] for row in rows] == CAMERAS
    assert [f.pce for f in findings] == pytest.approx([float(row["pce"]) for row in rows], rel=0.03)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_it_verifies_as_it_is(stored):
    before = contents(stored)
    assert cgap_jobs.verify(stored / "case").changes == []
    assert contents(stored) == before
    (photo := stored / "pool/camera0_3.jpg").write_bytes(b"")
    assert cgap_jobs.verify(stored / "case").changes == [("evidence", str(photo), "changed")]


def test_it_answers_and_can_be_run_again(stored, version):
    case, before = stored / "case", (stored / "case/results.csv").read_bytes()
    assert [f.camera for f in cgap_jobs.identify(case, stored / "pool")] == CAMERAS
    assert cgap_jobs.triage(stored / "pool", case).results["camera"].to_pylist() == CAMERAS
    assert Case.open(case).read_json(FORMAT) == {"cgap_case_format": FORMAT_VERSION}
    assert cgap_jobs.verify(case).changes == []
    assert (case / "runs/0001/results.csv").read_bytes() == before
    assert json.loads((case / "runs/0001/run.json").read_text())["format_version"] == version


def test_its_findings_outlast_its_evidence(stored):
    shutil.rmtree(stored / "pool")
    shutil.rmtree(stored / "known")
    (stored / "notes.txt").write_text("notes")
    summary = cgap_jobs.triage(stored / "notes.txt", stored / "case")
    assert list(filter(None, summary.results["camera"].to_pylist())) == CAMERAS


def test_its_exported_fingerprints_are_used(stored):
    exported = [stored / "cameras.cgap"]
    summary = cgap_jobs.triage(stored / "pool", stored / "new", fingerprints=exported)
    assert summary.results["camera"].to_pylist() == CAMERAS
