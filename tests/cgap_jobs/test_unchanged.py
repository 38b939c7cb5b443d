"""A run keeps the last results if, and only if, nothing that they rest on has changed."""

import json
import shutil

import numpy as np
import pytest

import cgap_jobs
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import stored_records
from cgap_jobs.case.model import StoredModel, by_shard
from cgap_jobs.storage import local
from cgap_jobs.triaging import job, unchanged
from simulated import jpeg, read_rows, run_cgap, write_collection


class Grouped(Exception):
    pass


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Its dangling link is tried again in every run."""
    root = tmp_path_factory.mktemp("unchanged")
    pool, _ = write_collection(root, cameras=2, photos=2)
    (pool / "dangling").symlink_to("nowhere")
    (pool / "notes.txt").write_text("notes")
    return root


@pytest.fixture
def root(tmp_path, first, monkeypatch):
    """The working folder, with `pool`, `known` and their `case`."""
    monkeypatch.chdir(shutil.copytree(first, tmp_path / "work", symlinks=True))
    cgap_jobs.triage("pool", "case", known="known")
    return tmp_path / "work"


@pytest.fixture
def runs_in_full(monkeypatch):
    """Whether a triage goes on to group the pool, where it is stopped."""

    def stop(*_):
        raise Grouped

    def triage(**options):
        with monkeypatch.context() as patch:
            patch.setattr(job, "group_pool", stop)
            patch.setattr(job, "judge_pool", stop)
            try:
                cgap_jobs.triage("pool", "case", **options)
            except Grouped:
                return True
        return False

    return triage


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def test_unchanged_case_gets_a_new_run_with_the_same_results(root, runs_in_full):
    results = (root / "case/results.csv").read_bytes()
    (root / "case/report.html").unlink()
    assert not runs_in_full(examiner="A. Okafor")
    printed = run_cgap("triage", "pool", "--out", "case", "--ray", "local").stdout
    assert "4 match" in printed and "Nothing has changed since run 2" in printed
    record = json.loads((root / "case/runs/0003/run.json").read_text())
    assert (record["same_as_run"], record["changes"]) == (2, {})
    assert record["settings"]["ran"] == "in process"
    for folder in ("case", "case/runs/0003"):
        assert (root / folder / "results.csv").read_bytes() == results
    assert "A. Okafor" in (root / "case/report.html").read_text()
    assert cgap_jobs.verify("case").changes == []


CHANGES = {
    "new file": lambda root: (root / "pool/new.jpg").write_bytes(jpeg(0, 90)),
    "changed file": lambda root: (root / "pool/camera0_0.jpg").write_bytes(jpeg(1, 190)),
    "changed failure": lambda root: (root / "pool/notes.txt").write_text("other notes"),
    "deleted file": lambda root: (root / "pool/camera0_0.jpg").unlink(),
    "mended link": lambda root: (
        (root / "pool/dangling").unlink() or (root / "pool/dangling").symlink_to("camera0_0.jpg")
    ),
    "new reference": lambda root: (root / "known/camera0/new.jpg").write_bytes(jpeg(0, 90)),
    "changed reference": lambda root: (root / "known/camera0/0.jpg").write_bytes(jpeg(0, 90)),
    "deleted reference": lambda root: (root / "known/camera0/0.jpg").unlink(),
    "renamed camera": lambda root: (root / "known/camera0").rename(root / "known/phone"),
    "edited table": lambda root: flip_a_bit(root / "case/results.csv"),
    "lost table": lambda root: (root / "case/results.parquet").unlink(),
    "damaged gallery": lambda root: flip_a_bit(root / "case/fingerprints.arrow"),
    "damaged shard": lambda root: flip_a_bit(
        max((root / "case/index").glob("*.codes"), key=lambda file: file.stat().st_size)
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_evidence_references_or_case_is_judged(root, runs_in_full, change):
    CHANGES[change](root)
    assert runs_in_full()


def test_each_setting_and_import_is_judged(root, runs_in_full):
    cgap_jobs.export_fingerprints("case", "cameras.cgap")
    for options in (
        {"false_match_rate": 1e-5},
        {"crop_budget": 1},
        {"second_look": False},
        {"hash_all": True},
        {"fingerprints": ["cameras.cgap"]},
        {"replace": True, "known": "known"},
    ):
        assert runs_in_full(**options), options
    assert not runs_in_full()


@pytest.mark.parametrize(
    ("name", "value"), [("RELEASE", "9"), ("SOURCE", "edited"), ("library_versions", dict)]
)
def test_other_code_judges_again(root, runs_in_full, monkeypatch, name, value):
    monkeypatch.setattr(unchanged, name, value)
    assert runs_in_full()


def test_a_file_that_stays_out_of_reach_is_no_change_but_its_return_is(root, runs_in_full):
    (root / "more").mkdir()
    (root / "more/new.jpg").write_bytes(jpeg(0, 90))
    cgap_jobs.triage("more", "case")
    (root / "more").rename(root / "unplugged")
    assert runs_in_full()
    cgap_jobs.triage("pool", "case")
    assert not runs_in_full()
    (root / "unplugged").rename(root / "more")
    assert runs_in_full()


def test_a_match_is_hashed_again_until_that_works(root, runs_in_full, monkeypatch):
    real = local.LocalStore.open

    def refusing(store, location):
        if location.endswith("camera0_0.jpg"):
            raise PermissionError(13, "Permission denied")
        return real(store, location)

    with monkeypatch.context() as patch:
        patch.setattr(local.LocalStore, "open", refusing)
        assert runs_in_full()
        cgap_jobs.triage("pool", "case")
    assert "no MD5" in read_rows(root / "case/results.csv")[0]["reason"]
    assert runs_in_full()


def test_a_network_its_answers_and_its_removal_are_judged(root, runs_in_full):
    cgap_jobs.train("case", cgap_jobs.TrainingOptions("small", "cpu", steps=2))
    assert runs_in_full()
    cgap_jobs.triage("pool", "case")
    assert not runs_in_full()
    case = Case.open("case")
    kept = shutil.copytree(root / "case/model", root / "kept")
    shard, records = next(iter(by_shard(stored_records(case)).items()))
    StoredModel.of(case).files.write_scores(shard, {records[0].sha256: np.zeros(2, np.float32)})
    assert runs_in_full()
    shutil.copytree(kept, root / "case/model", dirs_exist_ok=True)
    assert not runs_in_full()
    shutil.rmtree(root / "case/model")
    assert runs_in_full()
