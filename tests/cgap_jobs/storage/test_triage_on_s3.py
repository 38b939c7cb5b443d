import subprocess
import sys

import pytest

import cgap_jobs
from cgap.errors import CgapError
from cgap_jobs.case.folder import Case


@pytest.fixture
def triage(bucket, collection, put):
    root = collection[0].parent
    for file in root.rglob("*.jpg"):
        put(f"{bucket}/{file.relative_to(root)}", file.read_bytes())
    return lambda: cgap_jobs.triage(f"{bucket}/pool/", f"{bucket}/case", known=f"{bucket}/known")


def files_read(summary):
    return Case.open(summary.case).manifest()["inputs"]["files_read"]


def test_s3_gives_the_results_of_a_disk(triage, bucket, collection, finished_case):
    summary = triage()
    on_disk = (finished_case / "results.csv").read_bytes()
    on_s3 = Case.open(summary.case).read("results.csv").to_pybytes()
    assert on_s3 == on_disk.replace(bytes(collection[0].parent), bucket.encode())
    assert (files_read(summary), files_read(triage())) == (18, 0)
    assert cgap_jobs.identify(summary.case, f"{bucket}/pool/camera1_0.jpg")[0].camera == "camera1"


def test_an_outage_stops_the_run_and_marks_no_file(triage, inject):
    inject(
        lambda request: request["PATH_INFO"].endswith("camera2_5.jpg") and (500, "InternalError")
    )
    with pytest.raises(CgapError, match=r"cannot read s3://.*camera2_5"):
        triage()
    inject(lambda request: None)
    summary = triage()
    assert summary.verdicts["unreadable"] == 0
    assert files_read(summary) < 18


def test_a_pool_of_which_every_object_is_refused_stops_the_run(triage, inject):
    inject(lambda request: request["PATH_INFO"].count("/pool/camera") and (400, "InvalidRequest"))
    with pytest.raises(CgapError, match=r"every object .* refused.*InvalidRequest"):
        triage()


@pytest.mark.parametrize(
    "error", [(403, "AccessDenied"), (400, "InvalidRequest"), (400, "KMS.DisabledException")]
)
def test_a_refused_object_costs_its_row_until_it_is_allowed(triage, inject, error):
    inject(lambda request: request["PATH_INFO"].endswith("camera2_5.jpg") and error)
    (row,) = [row for row in triage().results.to_pylist() if row["verdict"] == "unreadable"]
    assert row["path"].endswith("camera2_5.jpg") and error[1] in row["reason"]
    assert triage().verdicts["unreadable"] == 1
    inject(lambda request: None)
    summary = triage()
    assert (summary.verdicts["unreadable"], files_read(summary)) == (0, 1)


def test_a_missing_bucket_is_named(bucket, collection, tmp_path):
    for run in (
        lambda: cgap_jobs.triage("s3://absent/pool", tmp_path / "case"),
        lambda: cgap_jobs.triage(collection[0], "s3://absent/case"),
        lambda: cgap_jobs.triage(collection[0], tmp_path / "case", known="s3://absent/known"),
        lambda: cgap_jobs.identify("s3://absent/case", collection[0]),
    ):
        with pytest.raises(CgapError, match="bucket absent does not exist"):
            run()


def test_a_small_local_job_needs_no_boto3_no_ray_and_no_main_guard(collection, tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import sys, cgap_jobs\n"
        "print(len(cgap_jobs.triage(*sys.argv[1:]).results), {'boto3', 'ray'} & set(sys.modules))"
    )
    command = [sys.executable, script, collection[0], tmp_path / "case"]
    assert subprocess.check_output(command, text=True, timeout=600) == "18 set()\n"
