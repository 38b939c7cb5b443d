"""A run adds to a case, and loses nothing of it."""

import json
import shutil

import pytest

import cgap_jobs
from cgap import defaults
from cgap.errors import CgapError
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import every_record, load_photos, stored_records
from cgap_jobs.triaging import job
from simulated import jpeg, read_rows, write_collection


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The working folder, with `pool`, `known`, their `case`, and a photo in `more`."""
    monkeypatch.chdir(tmp_path)
    write_collection(tmp_path, photos=3)
    put(tmp_path / "more/new.jpg", jpeg(0, 90))
    cgap_jobs.triage("pool", "case", known="known", hash_all=True, examiner="A. Okafor")
    return tmp_path


def put(file, data):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)


def rows(root, folder="case"):
    return {r["path"].rpartition("/")[2]: r for r in read_rows(root / folder / "results.csv")}


def essentials(found):
    return {n: [r[c] for c in ("sha256", "camera", "group", "md5")] for n, r in found.items()}


def test_second_pool_joins_the_first_and_unnamed_options_stay(root):
    before = rows(root)
    summary = cgap_jobs.triage("more", "case")
    after = rows(root)
    assert after.pop("new.jpg")["camera"] == "camera0" and not summary.notices
    assert essentials(after) == essentials(before)
    assert rows(root, "case/runs/0001") == before and rows(root, "case/runs/0002") == rows(root)
    record = json.loads((root / "case/runs/0002/run.json").read_text())
    assert record["examiner"] == "A. Okafor" and record["user"] and record["settings"]["hash_all"]
    assert (record["inputs"]["files_read"], record["changes"]) == (1, {"new": 1})
    assert cgap_jobs.verify("case").changes == []


def test_replace_starts_afresh_but_keeps_the_records(root):
    before = rows(root)
    cgap_jobs.triage("more", "case", replace=True)
    assert [(r["verdict"], r["md5"]) for r in rows(root).values()] == [("no_match", "")]
    assert rows(root, "case/runs/0001") == before


def test_further_camera_joins_and_groups_keep_their_names(root):
    before = rows(root)
    for number in range(3):
        put(root / f"second/aardvark/{number}.jpg", jpeg(2, 200 + number))
    for number in range(5):
        put(root / f"more/{number}.jpg", jpeg(3, 300 + number))
    summary = cgap_jobs.triage("more", "case", known="second")
    after = rows(root)
    assert summary.matches == {"aardvark": 3, "camera0": 4, "camera1": 3}
    assert all(after[name]["group"] == row["group"] != "" for name, row in before.items())
    assert after["0.jpg"]["group"] == "g4"
    assert cgap_jobs.identify("case", "pool/camera2_0.jpg")[0].group == "g3"


def test_offline_evidence_and_references_keep_their_findings(root):
    before = rows(root)
    for folder in ("pool", "known"):
        (root / folder).rename(root / f"{folder}-unplugged")
    for _ in range(2):
        summary = cgap_jobs.triage("more", "case")
        after = rows(root)
        assert after.pop("new.jpg")["camera"] == "camera0"
        assert essentials(after) == essentials(before)
        assert all(row["reason"].count("out of reach") == 1 for row in after.values())
        assert "9 files of earlier runs are out of reach" in summary.notices[-1]
    assert {change.what for change in cgap_jobs.verify("case").changes} == {"missing"}
    for folder in ("pool", "known"):
        (root / f"{folder}-unplugged").rename(root / folder)
    assert not cgap_jobs.triage("more", "case").notices
    assert "out of reach" not in (root / "case/results.csv").read_text()


def test_record_names_what_changed_and_what_vanished(root):
    put(root / "pool/camera0_0.jpg", jpeg(1, 190))
    (root / "pool/camera0_1.jpg").unlink()
    (root / "known/camera1/0.jpg").unlink()
    assert len(cgap_jobs.triage("pool", "case").references) == 5
    changes = read_rows(root / "case/runs/0002/changes.csv")
    assert [(c["path"].removeprefix(f"{root}/"), c["change"]) for c in changes] == [
        ("pool/camera0_0.jpg", "changed"),
        ("pool/camera0_1.jpg", "vanished"),
        ("known/camera1/0.jpg", "vanished"),
    ]
    assert [rows(root)[f"camera0_{n}.jpg"]["camera"] for n in (0, 1)] == ["camera1", "camera0"]


def test_renamed_camera_leaves_no_old_name(root):
    (root / "known/camera0").rename(root / "known/phone")
    assert cgap_jobs.triage("pool", "case").matches == {"camera1": 3, "phone": 3}


def test_imported_fingerprints_stay_when_their_file_is_gone(root):
    cgap_jobs.export_fingerprints("case", "cameras.cgap")
    first = cgap_jobs.triage("more", "other", fingerprints=["cameras.cgap"]).results
    assert cgap_jobs.triage("more", "other").results == first
    (root / "cameras.cgap").unlink()
    assert cgap_jobs.triage("more", "other").results == first
    assert cgap_jobs.verify((root / "other").rename(root / "renamed")).changes == []


def test_shards_of_another_filter_are_checked_but_never_loaded(root, monkeypatch):
    before, case = rows(root), Case.open("case")
    monkeypatch.setattr(defaults, "FILTER_VERSION", defaults.FILTER_VERSION + 1)
    assert not list(stored_records(case)) and cgap_jobs.verify("case").changes == []
    for refused in (lambda: list(load_photos(case, list(every_record(case)))), case.gallery):
        with pytest.raises(CgapError, match="another version"):
            refused()
    (gone := root / "pool/camera0_0.jpg").unlink()
    for files_read in (8, 0):
        cgap_jobs.triage("pool", "case")
        assert case.manifest()["inputs"]["files_read"] == files_read
        kept = rows(root)["camera0_0.jpg"]
        assert kept["reason"].count("of an earlier run") == 1
        noted = {"reason": kept["reason"], "reason_code": "carried_over"}
        assert kept == before["camera0_0.jpg"] | noted
    with pytest.raises(CgapError, match="1 of 6 matches got no sheet"):
        cgap_jobs.write_sheets("case")
    (shard,) = {record.shard for record in every_record(case) if not record.is_current}
    codes = root / f"case/index/{shard}.codes"
    codes.write_bytes(codes.read_bytes()[::-1])
    assert {change.path for change in cgap_jobs.verify("case").changes} == {str(gone), str(codes)}


def test_run_that_stops_before_its_record_changes_nothing_for_the_next(root, monkeypatch):
    shutil.rmtree(root / "pool")
    shutil.copytree(root / "case", root / "undisturbed")
    expected = cgap_jobs.triage("more", "undisturbed").results
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(job, "finish_case", lambda *_, **__: 1 / 0)
        cgap_jobs.triage("more", "case", replace=True)
    assert cgap_jobs.triage("more", "case").results == expected


def test_changed_record_stays_reported_after_later_runs(root):
    (record := root / "case/runs/0001/results.csv").write_text("edited")
    cgap_jobs.triage("pool", "case")
    assert cgap_jobs.verify("case").changes == [("output", str(record), "changed")]


def test_users_files_in_the_case_are_never_deleted(root):
    names = ["work/phone/b.jpg", "work/gallery", "mine/image.E01.partial", "a.0123abcd.partial"]
    names += ["frames/c.jpg", "frames/sub/d.jpg", f"answers/{'ab' * 32}", "answers/notes.docx"]
    names += ["index/notes.json", "index/list.codes", "model/mine.json", "runs/notes.txt"]
    for name in names:
        put(root / "case" / name, jpeg(0, 91))
    cgap_jobs.triage("case/work/phone", "case", replace=True)
    assert [name for name in names if not (root / "case" / name).exists()] == []
