"""The command and the Python API, end to end."""

import hashlib
import json
import os
import shutil
from importlib.metadata import version

import pyarrow.parquet as pq
import pytest

import cgap_jobs
from cgap.errors import CgapError
from cgap.simulation.camera import CameraModel, Shot
from cgap.verdicts.wording import caution
from cgap_jobs.triaging import grouping, job
from simulated import jpeg, read_rows, run_cgap, write_collection
from tracing import needs_strace, run_on_loopback_only


def manifest(case):
    return json.loads((case / "manifest.json").read_text())


def test_case_holds_a_row_for_each_file_and_a_hash_of_each_output(collection, finished_case):
    rows = read_rows(finished_case / "results.csv")
    files = sorted(collection[0].iterdir())
    assert [row["path"] for row in rows] == list(map(str, files))
    assert [row["sha256"] for row in rows] == [
        hashlib.sha256(f.read_bytes()).hexdigest() for f in files
    ]
    assert [row["camera"] for row in rows] == ["camera0"] * 6 + ["camera1"] * 6 + [""] * 6
    assert rows[0]["md5"] == hashlib.md5(files[0].read_bytes()).hexdigest()
    assert rows[0]["sha1"] == hashlib.sha1(files[0].read_bytes()).hexdigest()
    assert rows[-1]["md5"] == ""
    parquet = pq.read_table(finished_case / "results.parquet").to_pylist()
    assert [row["pce"] for row in parquet] == [float(row["pce"]) for row in rows]
    outputs = manifest(finished_case)["outputs"]
    assert {"results.csv", "results.parquet", "report.html", "fingerprints.csv"} <= outputs.keys()
    for name, sha256 in outputs.items():
        assert hashlib.sha256((finished_case / name).read_bytes()).hexdigest() == sha256


def test_each_match_can_be_traced_to_references_and_rounds(finished_case):
    members = [r for r in read_rows(finished_case / "fingerprints.csv") if r["camera"] == "camera0"]
    assert sorted(row["role"] for row in members) == ["pseudo-label"] * 6 + ["reference"] * 3
    assert all((row["round"] == "0") == (row["role"] == "reference") for row in members)


def test_identify_gives_each_file_alone_the_row_that_triage_gave(collection, finished_case):
    rows = pq.read_table(finished_case / "results.parquet").to_pylist()
    identifier = cgap_jobs.Identifier(finished_case)
    searched_in_full = [row | {"not_searched": ""} for row in rows]
    assert [identifier.identify(row["path"])[0].row() for row in rows] == searched_in_full
    (printed,) = json.loads(run_cgap("identify", finished_case, rows[0]["path"], "--json").stdout)
    assert printed.pop("candidates")[0]["camera"] == "camera0"
    assert "#" in printed.pop("support_map")
    assert printed == rows[0]


@needs_strace
def test_local_ray_gives_the_same_results_and_stays_on_loopback(
    collection, finished_case, tmp_path
):
    pool, known = collection
    options = "--known", known, "--out", tmp_path / "case", "--ray", "local"
    run_on_loopback_only(tmp_path / "trace", "triage", pool, *options)
    assert manifest(tmp_path / "case")["settings"]["ran"] == "on Ray"
    assert (tmp_path / "case/results.csv").read_bytes() == (
        finished_case / "results.csv"
    ).read_bytes()


def test_second_run_reads_only_what_is_new_or_changed(tmp_path):
    pool, known = write_collection(tmp_path, photos=3)
    case = tmp_path / "case"
    assert cgap_jobs.triage(pool, case).verdicts["match"] == 0
    assert cgap_jobs.triage(pool, case, known=known).matches == {"camera0": 3, "camera1": 3}
    assert manifest(case)["inputs"]["files_read"] == 0
    (pool / "camera0_0.jpg").write_bytes(jpeg(1, 160))
    (pool / "new.jpg").write_bytes(jpeg(1, 161))
    (pool / "camera2_0.jpg").unlink()
    summary = cgap_jobs.triage([pool, pool / "new.jpg"], case, known=known)
    assert (summary.matches, summary.results.num_rows) == ({"camera0": 2, "camera1": 5}, 10)
    assert manifest(case)["inputs"]["files_read"] == 2


def test_a_pool_that_is_grouped_in_parts_gets_the_same_answers(
    collection, finished_case, tmp_path, monkeypatch
):
    for module in (job, grouping):
        monkeypatch.setattr(module, "PART_PHOTOS", 4)
    monkeypatch.setattr(grouping, "MERGED_AT_ONCE", 2)
    cgap_jobs.triage(collection[0], tmp_path, known=collection[1])
    parts, whole = (
        [(row["camera"], row["group"]) for row in read_rows(case / "results.csv")]
        for case in (tmp_path, finished_case)
    )
    assert parts == whole


def test_odd_files_get_a_row_and_a_reason_and_odd_names_stay_text(collection, tmp_path):
    pool, known = tmp_path / "pool", tmp_path / "known"
    pool.mkdir()
    shutil.copytree(collection[1] / "camera0", known / "=cmd|' calc'!A0")
    names = ['a,"b"\n.jpg', "写真.jpg", "\x1b[2J.jpg", os.fsdecode(b"caf\xe9.jpg"), "caf\\xe9.jpg"]
    for number, name in enumerate(names):
        (pool / name).write_bytes(jpeg(0, 50 + number))
    os.mkfifo(pool / "pipe")
    (pool / "loop").symlink_to(pool)
    (pool / "dangling").symlink_to("nowhere")
    (pool / "out.jpg").symlink_to(collection[0] / "camera0_5.jpg")
    (pool / "in.jpg").symlink_to(names[1])
    (pool / "notes.txt").write_text("notes")
    done = run_cgap("triage", pool, "--known", known, "--out", tmp_path / "case", "--hash-all")
    rows = {r["path"].removeprefix(f"{pool}/"): r for r in read_rows(tmp_path / "case/results.csv")}
    assert {name for name, row in rows.items() if row["camera"] == "'=cmd|' calc'!A0"} == {
        *names[:3],
        "in.jpg",
        "caf\\xe9.jpg",
        "caf\\x5cxe9.jpg",
    }
    for name in ("pipe", "loop", "dangling", "out.jpg", "notes.txt"):
        assert rows[name]["verdict"] == "unreadable" and rows[name]["reason"]
    assert rows["notes.txt"]["md5"] == hashlib.md5(b"notes").hexdigest()
    assert "11 files: 6 match, 5 unreadable" in done.stdout
    assert "\x1b" not in run_cgap("identify", tmp_path / "case", pool / names[2]).stdout
    assert cgap_jobs.verify(tmp_path / "case").changes == []
    assert len(set(cgap_jobs.write_sheets(tmp_path / "case"))) == 6
    assert cgap_jobs.triage(pool, tmp_path / "case").results.num_rows == 11


def test_summary_names_bad_references_and_cameras_that_were_not_searched(collection, tmp_path):
    known = shutil.copytree(collection[1], tmp_path / "known")
    (known / "camera0/misfiled.jpg").write_bytes(jpeg(2, 200))
    (known / "empty").mkdir()
    (known / "blank").mkdir()
    (known / "blank/a.jpg").write_bytes(b"")
    printed = run_cgap("triage", collection[0], "--known", known, "--out", tmp_path / "case").stdout
    assert (
        "misfiled.jpg is disputed" in printed and "a.jpg is unusable: the file is empty" in printed
    )
    report = (tmp_path / "case/report.html").read_text()
    for camera in ("empty", "blank"):
        assert f"usable reference: {camera}" in printed
        assert f"<b>{camera}</b> was not searched" in report


def test_references_with_too_little_sensor_noise_get_a_caution(collection, tmp_path):
    faint = CameraModel(9, prnu=0).body(0)
    (folder := tmp_path / "known/faint").mkdir(parents=True)
    for scene in range(4):
        (folder / f"{scene}.jpg").write_bytes(Shot(faint, scene).jpeg())
    case, photo = tmp_path / "case", collection[0] / "camera0_0.jpg"
    printed = run_cgap("triage", photo, "--known", folder.parent, "--out", case).stdout
    for text in (printed, (case / "report.html").read_text()):
        assert caution("faint", "low_power") in text
    assert cgap_jobs.triage(photo, case).cautions == {"faint": "low_power"}
    assert manifest(case)["cautions"] == {"faint": "low_power"}


def test_bad_requests_name_their_cause_and_write_nothing(collection, finished_case, tmp_path):
    pool, case = collection[0], tmp_path / "case"
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to(pool)
    for arguments, options, cause in [
        ((tmp_path / "absent", case), {}, "no such file"),
        ((tmp_path / "empty", case), {}, "holds no files"),
        ((pool, case), {"known": pool}, "belongs to no camera"),
        ((pool, case), {"known": tmp_path / "empty"}, "names no reference"),
        ((pool, case), {"crop_budget": -1}, "negative"),
        ((pool, collection[1]), {}, "is not a case"),
        ((pool, pool / "case"), {}, "lies inside"),
        ((tmp_path / "link", pool / "a/case"), {}, "lies inside"),
        ((pool, collection[1] / "case"), {"known": collection[1]}, "lies inside"),
        ((pool, case), {"false_match_rate": 2}, "false.match"),
    ]:
        with pytest.raises(CgapError, match=cause):
            cgap_jobs.triage(*arguments, **options)
    assert not case.exists()
    done = run_cgap("identify", tmp_path, pool, check=False)
    assert (
        done.returncode == 1 and "is not a case" in done.stderr and "Traceback" not in done.stderr
    )


def test_case_of_a_later_format_is_refused_untouched(collection, own_case):
    (own_case / "format.json").write_text('{"cgap_case_format": 99}')
    with pytest.raises(CgapError, match="upgrade cgap"):
        cgap_jobs.triage(collection[0], own_case)
    assert (own_case / "results.csv").exists()


def imported(*arguments):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    lines = run_cgap(*arguments, env=environment).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_and_a_small_triage_load_only_what_they_need(collection, tmp_path):
    assert not imported("--help") & {"numpy", "pyarrow", "ray"}
    loaded = imported("triage", collection[0], "--known", collection[1], "--out", tmp_path / "case")
    assert "faiss" in loaded and not loaded & {"torch", "ray", "boto3"}


def test_demo_finds_its_cameras_and_trains_a_network(tmp_path):
    printed = run_cgap("demo", "--out", tmp_path / "demo").stdout
    assert "48 of 48 photos of known cameras matched, 0 wrongly" in printed
    assert manifest(tmp_path / "demo")["model"]["used"]
    assert not list((tmp_path / "demo").rglob("*.jpg")) and (tmp_path / "demo-photos/pool").is_dir()


def test_demo_leaves_another_case_alone(own_case):
    assert "holds another case" in run_cgap("demo", "--out", own_case, check=False).stderr


def test_version():
    assert run_cgap("--version").stdout == f"cgap {version('cgap')}\n"


def test_damaged_photos_and_references_are_judged_and_named(collection, tmp_path):
    known, pool = shutil.copytree(collection[1], tmp_path / "known"), tmp_path / "pool"
    (reference := known / "camera0/0.jpg").write_bytes(reference.read_bytes()[:-2])
    data = jpeg(0, 50)
    pool.mkdir()
    (pool / "cut.jpg").write_bytes(data[: len(data) * 9 // 10])
    (pool / "zeroed.jpg").write_bytes(data[:5000] + bytes(512) + data[5512:])
    for _ in ("measured", "from the index"):
        summary = cgap_jobs.triage(pool, tmp_path / "case", known=known)
        cut, zeroed = summary.results.to_pylist()
        assert cut["camera"] == "camera0" and "rows are missing" in cut["reason"]
        assert "damaged" in zeroed["reason"]
        assert f"{reference}: the file is cut short" in summary.notices[0]
