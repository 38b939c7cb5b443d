"""What cgap 0.1.0 and 0.2.0 stored for two simulated cameras: a case and exported fingerprints.

Both were made in `/evidence`. The case of format 2 has a trained network.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

import cgap_jobs
from cgap_jobs.case.folder import FORMAT, FORMAT_VERSION, Case
from simulated import jpeg, read_rows, run_cgap

CAMERAS = ["camera0"] * 2 + ["camera1"] * 2
BRIEF = cgap_jobs.TrainingOptions(preset="small", device="cpu", steps=2)


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture
def stored(tmp_path, version):
    with tarfile.open(Path(__file__).parents[1] / "data" / f"format-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_it_verifies_as_it_is(stored):
    before = contents(stored)
    assert cgap_jobs.verify(stored / "case").changes == []
    assert contents(stored) == before
    (photo := stored / "pool/camera0_3.jpg").write_bytes(b"")
    assert cgap_jobs.verify(stored / "case").changes == [("evidence", str(photo), "changed")]


def cameras(summary):
    return summary.results["camera"].to_pylist()


def test_it_answers_and_is_exported_without_being_changed(stored):
    case, before = stored / "case", contents(stored / "case")
    found = cgap_jobs.identify(case, stored / "pool")
    assert [f.camera for f in found] == CAMERAS
    assert [f.group for f in found] == [row["group"] for row in read_rows(case / "results.csv")]
    assert all(f.pce != f.pce_references for f in found)  # the pseudo-labels take part
    assert "earlier detector" in run_cgap("export", case, "--out", stored / "new.cgap").stderr
    summary = cgap_jobs.triage(stored / "pool", stored / "new", fingerprints=[stored / "new.cgap"])
    assert cameras(summary) == CAMERAS and not summary.notices
    shutil.rmtree(stored / "known")
    found = cgap_jobs.identify(case, (stored / "pool").rename(stored / "elsewhere"))
    assert [(f.camera, f.pce) for f in found] == [(f.camera, f.pce_references) for f in found]
    assert [f.camera for f in found] == CAMERAS and contents(case) == before


@pytest.mark.parametrize(
    "command",
    [
        lambda case: cgap_jobs.triage(case.parent / "pool", case),
        lambda case: cgap_jobs.train(case, BRIEF),
        cgap_jobs.write_sheets,
    ],
)
def test_a_command_that_writes_migrates_it_and_keeps_its_results(stored, version, command):
    case, before = stored / "case", (stored / "case/results.csv").read_bytes()
    command(case)
    rows = read_rows(case / "results.csv")
    assert [(row["camera"], row["look"]) for row in rows] == [(c, "frame") for c in CAMERAS]
    assert Case.open(case).read_json(FORMAT) == {"cgap_case_format": FORMAT_VERSION}
    assert cgap_jobs.verify(case).changes == []
    assert (case / "runs/0001/results.csv").read_bytes() == before
    assert json.loads((case / "runs/0001/run.json").read_text())["format_version"] == version


def test_training_takes_in_nothing_new_or_changed(stored):
    before = read_rows(stored / "case/results.csv")
    for name in ("pool/camera0_3.jpg", "pool/new.jpg", "known/camera0/new.jpg"):
        (stored / name).write_bytes(jpeg(7, 0))
    summary = cgap_jobs.train(stored / "case", BRIEF)
    assert summary.results["sha256"].to_pylist() == [row["sha256"] for row in before]
    assert summary.results["reason_code"].to_pylist() == ["carried_over"] + ["match"] * 3
    assert len(summary.references) == 6 and "runs/0001" in summary.notices[0]


@pytest.mark.parametrize("version", [2])
def test_its_network_keeps_working_and_keeps_its_answers(stored):
    model = Case.open(stored / "case").manifest()["model"]["version"]
    assert cgap_jobs.Identifier(stored / "case").model_version == model
    summary = cgap_jobs.triage(stored / "pool", stored / "case")
    assert summary.training and not summary.model_notice
    assert cgap_jobs.Identifier(stored / "case").model_version == model


def test_its_findings_outlast_its_evidence_with_a_warning(stored):
    shutil.rmtree(stored / "pool")
    shutil.rmtree(stored / "known")
    (stored / "notes.txt").write_text("notes")
    for _ in range(2):
        rows = cgap_jobs.triage(stored / "notes.txt", stored / "case").results.to_pylist()[:4]
        assert [(r["camera"], r["reason_code"]) for r in rows] == [
            (camera, "carried_over") for camera in CAMERAS
        ]
        assert all(row["reason"].count("earlier detector") == 1 for row in rows)


def test_the_references_of_its_export_are_used_and_its_residuals_named(stored):
    exported = [stored / "cameras.cgap"]
    summary = cgap_jobs.triage(stored / "pool", stored / "new", fingerprints=exported)
    assert cameras(summary) == CAMERAS
    assert "4 residuals of pool photos come from an earlier filter" in summary.notices[0]
