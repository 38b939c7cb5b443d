import hashlib
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import cgap_jobs
from cgap.errors import CgapError
from cgap.residuals.photo import measure
from cgap_jobs import Identifier, TrainingOptions
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import stored_records
from cgap_jobs.case.model import WEIGHTS, StoredModel, by_shard
from cgap_jobs.training.state import run_state
from simulated import jpeg, read_rows

SMALL = TrainingOptions("small", "cpu", steps=80, seed=7)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def trained(collection, tmp_path_factory):
    """(case, summary); read-only."""
    case = tmp_path_factory.mktemp("trained") / "case"
    return case, cgap_jobs.triage(collection[0], case, known=collection[1], train=SMALL)


@pytest.fixture
def case(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "trained")


def columns(case, *names):
    return [[row[name] for name in names] for row in read_rows(case / "results.csv")]


def version(case):
    return Case.open(case).manifest()["model"]["version"]


def test_training_learns_the_cameras_and_changes_no_verdict(trained, finished_case):
    case, summary = trained
    fixed = "path", "verdict", "camera", "group", "reason"
    assert columns(case, *fixed) == columns(finished_case, *fixed)
    record = summary.training
    assert record.held_out_right == len(record.held_out) > 0
    assert record.weight > 0
    assert not set(record.trained_on) & {sha256 for sha256, *_ in record.held_out}
    manifest = Case.open(case).manifest()
    assert manifest["seeds"] == {"training": 7}
    assert {f"model/{file.name}" for file in (case / "model").iterdir()} < set(manifest["outputs"])
    for name, digest in manifest["outputs"].items():
        assert hashlib.sha256((case / name).read_bytes()).hexdigest() == digest


@pytest.mark.parametrize("favourite", [0, 1])
def test_stored_answers_move_closest_but_no_match(case, collection, favourite):
    opened = Case.open(case)
    answer = np.where(np.arange(2) == favourite, 0, -1e4).astype(np.float32)
    for shard, records in by_shard(stored_records(opened)).items():
        StoredModel.of(opened).files.write_scores(shard, {r.sha256: answer for r in records})
    cgap_jobs.triage(collection[0], case, known=collection[1])
    rows = columns(case, "camera", "closest")
    assert {camera for camera, _ in rows} == {"", "camera0", "camera1"}
    assert all(closest == (camera or f"camera{favourite}") for camera, closest in rows)


def test_identify_asks_the_network_as_the_case_did(trained, collection, finished_case, monkeypatch):
    identifier = Identifier(trained[0])
    assert identifier.model_version == version(trained[0])
    assert Identifier(finished_case).model_version is None
    found = identifier.identify(collection[0])
    assert [[f.path, f.closest] for f in found] == columns(trained[0], "path", "closest")

    data = (collection[0] / "camera2_0.jpg").read_bytes()
    for favourite, answer in enumerate(([0, -1e4], [-1e4, 0])):
        monkeypatch.setattr(identifier._network[0], "scores", lambda _, a=answer: np.array(a))
        photo, broken = identifier.judge([measure(data), measure(b"no")], [data, b"no"])
        assert (photo.closest, broken.verdict) == (f"camera{favourite}", "unreadable")


def test_a_second_triage_keeps_the_model_without_torch(case, collection, trained):
    script = (
        "import sys, cgap_jobs\n"
        "summary = cgap_jobs.triage(sys.argv[1], sys.argv[2], known=sys.argv[3])\n"
        "assert summary.training and not summary.model_notice and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, collection[0], case, collection[1]], check=True)
    assert version(case) == version(trained[0])
    assert read_rows(case / "results.csv") == read_rows(trained[0] / "results.csv")


def test_new_photos_are_counted_until_the_network_has_seen_them(case, collection, tmp_path):
    (new := tmp_path / "new.jpg").write_bytes(jpeg(2, 999))
    before = version(case)
    summary = cgap_jobs.triage([collection[0], new], case, known=collection[1])
    assert "has not seen 1 of" in summary.model_notice
    new.write_bytes(jpeg(2, 998))
    assert "has not seen 1 of" in cgap_jobs.train(case, reuse=True).model_notice
    new.write_bytes(jpeg(2, 999))
    assert cgap_jobs.train(case, reuse=True).model_notice == ""
    assert version(case) == before


def test_a_model_of_other_references_is_kept_but_not_used(case, collection, tmp_path):
    swapped = tmp_path / "known"
    shutil.copytree(collection[1] / "camera0", swapped / "camera1")
    shutil.copytree(collection[1] / "camera1", swapped / "camera0")
    summary = cgap_jobs.triage(collection[0], case, known=swapped, replace=True)
    assert summary.training is None and "is not used" in summary.model_notice
    assert "is not used" in (case / "report.html").read_text()
    assert Identifier(case).model_version is None
    with pytest.raises(CgapError, match="no network for its present references"):
        cgap_jobs.train(case, reuse=True)
    assert cgap_jobs.triage(collection[0], case, known=collection[1], replace=True).training


def test_a_damaged_model_is_named_and_can_be_replaced(case):
    old = case / StoredModel.of(Case.open(case)).files.name(WEIGHTS)
    old.write_bytes(old.read_bytes()[:-1])
    with pytest.raises(CgapError, match="damaged; run `cgap train`"):
        Identifier(case)
    cgap_jobs.train(case, TrainingOptions("small", "cpu", steps=3, min_pce=1e9))
    assert Identifier(case).model_version and not old.exists()
    record = StoredModel.of(Case.open(case)).record
    assert set(record.trained_on) <= {sha256 for _, sha256 in record.references}


def test_training_with_the_evidence_offline_changes_only_closest(collection, tmp_path):
    pool, case = shutil.copytree(collection[0], tmp_path / "pool"), tmp_path / "case"
    before = cgap_jobs.triage(pool, case, known=collection[1], hash_all=True).results
    cgap_jobs.train(case, SMALL)
    pool.rename(tmp_path / "offline")
    opened, lead = Case.open(case), ["closest", "pce", "rotation", "pce_references"]
    for favourite in (0, 1):
        answer = np.where(np.arange(2) == favourite, 0, -1e4).astype(np.float32)
        for shard, records in by_shard(stored_records(opened)).items():
            StoredModel.of(opened).files.write_scores(shard, {r.sha256: answer for r in records})
        after = cgap_jobs.train(case, reuse=True).results
        assert after.drop_columns(lead) == before.drop_columns(lead)
        assert after[:12] == before[:12]
        assert set(after["closest"][12:].to_pylist()) == {f"camera{favourite}"}
    retrained = cgap_jobs.train(case, TrainingOptions("small", "cpu", steps=3)).results
    assert retrained.drop_columns(lead) == before.drop_columns(lead)
    assert opened.read_json("runs/0002/run.json")["command"] == "train"


def test_changed_evidence_is_never_trained_on(collection, tmp_path):
    pool = shutil.copytree(collection[0], tmp_path / "pool")
    cgap_jobs.triage(pool, tmp_path / "case", known=collection[1])
    (pool / "camera0_0.jpg").write_bytes(jpeg(2, 999))
    with pytest.raises(CgapError, match=r"camera0_0\.jpg has changed"):
        cgap_jobs.train(tmp_path / "case", SMALL)


def test_training_does_not_vouch_for_changed_results(own_case):
    with (own_case / "results.parquet").open("ab") as file:
        file.write(b"0")
    with pytest.raises(CgapError, match="differs from the manifest"):
        cgap_jobs.train(own_case, SMALL)


def test_too_few_cameras_or_photos(collection, tmp_path):
    with pytest.raises(CgapError, match="at least 2 cameras"):
        cgap_jobs.triage(collection[0], tmp_path / "none", train=True)
    for camera in ("camera0", "camera1"):
        (tmp_path / "known" / camera).mkdir(parents=True)
        shutil.copy(collection[1] / camera / "0.jpg", tmp_path / "known" / camera)
    stranger = collection[0] / "camera2_0.jpg"
    with pytest.raises(CgapError, match="too few photos"):
        cgap_jobs.triage(stranger, tmp_path / "case", known=tmp_path / "known", train=SMALL)
    assert columns(tmp_path / "case", "verdict") == [["no_match"]]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_named(own_case):
    with pytest.raises(CgapError, match="no GPU"):
        cgap_jobs.train(own_case, TrainingOptions(device="cuda"))


@pytest.mark.parametrize(
    "values",
    [
        {"device": "tpu"},
        {"workers": 0},
        {"workers": 17},
        {"steps": 0},
        {"preset": "x"},
        {"min_pce": -1},
    ],
)
def test_a_bad_option_is_named(values):
    with pytest.raises(CgapError, match=next(iter(values))):
        TrainingOptions(**values)


def test_checkpoints_stay_out_of_the_case(own_case):
    with (
        pytest.raises(CgapError, match="inside the case"),
        run_state(Case.open(own_case), str(own_case / "state"), ()),
    ):
        pass


def test_checkpoints_find_a_place_when_the_home_is_read_only(own_case, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(own_case / "manifest.json"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with run_state(Case.open(own_case), None, ()) as state:
        assert state.location.startswith(f"{tmp_path}/cgap-")


def test_the_report_shows_the_curve_and_the_confusion_matrix(collection, tmp_path, page):
    known = shutil.copytree(collection[1], tmp_path / "known")
    (known / "camera0").rename(known / MARKUP)
    options = TrainingOptions("small", "cpu", steps=10)
    summary = cgap_jobs.triage(collection[0], tmp_path / "case", known=known, train=options)
    page.goto((tmp_path / "case" / "report.html").as_uri())
    assert page.locator("#training-curve polyline").first.bounding_box()["width"] > 300
    assert MARKUP in page.locator("#confusion").inner_text()
    assert page.locator("img").count() == 0
    counts = page.locator("#confusion td.n").all_inner_texts()
    assert sum(map(int, counts)) == len(summary.training.held_out)
