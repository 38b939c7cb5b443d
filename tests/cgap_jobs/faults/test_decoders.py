import hashlib
import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import cgap_jobs
from cgap.errors import CgapError
from cgap_jobs.execution.isolation import stop_decoders
from cgap_jobs.triaging.pool import list_files
from cgap_jobs.triaging.pool_on_gpu import measure_files_on_gpu
from simulated import read_rows, run_cgap


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ray", ["off", "local"])
def test_a_crash_and_a_hang_cost_their_own_rows(buggy, collection, finished_case, tmp_path, ray):
    pool, case = [collection[0], tmp_path / "bad"], tmp_path / "case"
    options = "--known", collection[1], "--out", case, "--ray", ray
    done = run_cgap("triage", *pool, *options, env=buggy | {"CGAP_DECODE_SECONDS": "3"})
    assert "Warning" not in done.stderr
    rows = {Path(row["path"]).name: row for row in read_rows(case / "results.csv")}
    for name, cause in (("crash.jpg", "crashed (Segmentation fault"), ("hang.jpg", "in 3 s")):
        row = rows.pop(name)
        assert row["verdict"] == "unreadable" and cause in row["reason"]
        assert row["sha256"] == hashlib.sha256((tmp_path / "bad" / name).read_bytes()).hexdigest()
    assert list(rows.values()) == read_rows(finished_case / "results.csv")

    # With a mended decoder, only those two are read again.
    assert cgap_jobs.triage(pool, case, known=collection[1]).verdicts["unreadable"] == 0
    assert json.loads((case / "manifest.json").read_text())["inputs"]["files_read"] == 2


def test_identify_survives_a_crash(buggy, collection, finished_case, tmp_path):
    photos = tmp_path / "bad" / "crash.jpg", collection[0] / "camera0_0.jpg"
    findings = json.loads(run_cgap("identify", finished_case, *photos, "--json", env=buggy).stdout)
    assert [finding["verdict"] for finding in findings] == ["unreadable", "match"]


def test_a_crash_in_a_gpu_batch_costs_its_own_row(buggy, collection, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    stop_decoders()
    good, text = collection[0] / "camera0_0.jpg", tmp_path / "sitecustomize.py"
    for other, cause in ((text, "not a JPEG"), (tmp_path / "bad" / "crash.jpg", "crashed")):
        files = list_files([other]) + list_files([good])
        failed, measured = measure_files_on_gpu(files, device="cpu")
        assert cause in failed.reason and measured.residual.frame == (512, 512)
    stop_decoders()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a hung decoder waits for its limit")
def test_kill_leaves_no_process_and_running_again_finishes(
    buggy, collection, finished_case, tmp_path
):
    case = tmp_path / "case"
    command = ["triage", collection[0], tmp_path / "bad" / "hang.jpg", "--out", case]
    settings = buggy | {"CGAP_DECODE_SECONDS": "3600"}
    with subprocess.Popen([sys.executable, "-m", "cgap_jobs", *command], env=settings) as run:
        try:
            wait_for(lambda: any(tmp_path.glob("hung-*")), 300)
            with pytest.raises(CgapError, match="another run is writing"):
                cgap_jobs.triage(collection[0], case)
            children = psutil.Process(run.pid).children(recursive=True)
        finally:
            run.kill()
    assert children
    wait_for(lambda: all(map(has_ended, children)), 30)
    cgap_jobs.triage(collection[0], case, known=collection[1])
    assert (case / "results.csv").read_bytes() == (finished_case / "results.csv").read_bytes()
    assert not list(case.rglob("*.partial"))


def test_the_endpoint_decodes_apart_and_within_the_time_limit(buggy, tmp_path):
    script = (
        "import asyncio, pathlib, sys\n"
        "from cgap_serve.replicas import Decoder\n"
        "for name in sys.argv[1:]:\n"
        "    print(asyncio.run(Decoder().measure(pathlib.Path(name).read_bytes(), name)).reason)"
    )
    command = [sys.executable, "-c", script, *sorted((tmp_path / "bad").iterdir())]
    settings = buggy | {"CGAP_DECODE_SECONDS": "3"}
    crash, hang = subprocess.check_output(command, env=settings, timeout=600).splitlines()
    assert b"crashed" in crash and b"in 3 s" in hang
