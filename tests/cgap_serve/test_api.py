import http.client
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from PIL import Image
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

import cgap_jobs
from cgap.index.edits import ALWAYS, Edit
from cgap.report.wording import in_words
from simulated import jpeg, picture, saved


def forms():
    return {
        "known.jpg": jpeg(0, 900),
        "turned.png": saved(picture(1, 901).rotate(90), "PNG"),
        "stranger.jpg": jpeg(7, 902),
        "flat.jpg": saved(Image.new("RGB", (512, 512))),
        "cut.jpg": jpeg(0, 903)[:300],
        "text <b> été.jpg": b"file:///etc/hostname",
        "empty.jpg": b"",
    }


def test_every_way_of_asking_gives_the_finding_of_identify(server, tmp_path):
    parts = [("file", part) for part in forms().items()]
    batch = server.client.post("/v1/identify/batch", files=parts).json()["results"]
    stamp = server.client.get("/v1/cameras").json()
    del stamp["cameras"]
    identifier = cgap_jobs.Identifier(server.case)
    assert (stamp["case"], stamp["model_version"]) == ("case", identifier.model_version)
    for (name, data), in_batch in zip(forms().items(), batch, strict=True):
        (tmp_path / name).write_bytes(data)
        (finding,) = identifier.identify(tmp_path / name)
        expected = finding.as_json() | stamp | {"path": name, "unknown_group": ""}
        expected["threshold"] = finding.threshold or stamp["threshold"]
        expected["words"] = in_words(finding.row())._asdict()
        if name == "stranger.jpg":  # it has a known camera's own size
            expected["not_searched"] = ", ".join(edit for edit in Edit if edit not in ALWAYS)
        assert in_batch == expected
        is_bad = finding.verdict == "unreadable"
        for response in (
            server.identify(data, params={"name": name}),
            server.client.post("/v1/identify", files={"file": (name, data)}),
        ):
            assert response.status_code == (422 if is_bad else 200)
            assert response.json() == expected | ({"detail": finding.reason} if is_bad else {})
    verdicts = ["match", "match", "no_match", "not_assessable", *["unreadable"] * 3]
    assert [answer["verdict"] for answer in batch] == verdicts


@pytest.mark.parametrize(
    ("path", "options", "status", "cause"),
    [
        ("", {"files": {"other": b"x"}}, 422, "`file`"),
        ("", {"files": {"file": (None, b"/etc/hostname")}}, 422, "`file`"),
        ("", {"files": [("file", b"x")] * 2}, 422, "/v1/identify/batch"),
        ("", {"headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
        ("", {"content": bytes(4_000_001)}, 413, "4,000,000 bytes"),
        ("", {"headers": {"Origin": "http://other.example"}}, 403, "other sites"),
        ("/batch", {"files": [("file", b"x")] * 65}, 400, "64"),
        ("/batch", {"content": b"x"}, 422, "multipart"),
    ],
)
def test_a_bad_request_is_told_the_cause(server, path, options, status, cause):
    response = server.client.post(f"/v1/identify{path}", **options)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_an_oversized_body_need_not_be_sent(server):
    address = server.url.removeprefix("http://")
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request("POST", "/v1/identify", headers={"Content-Length": str(10**12)})
        assert connection.getresponse().status == 413


def test_metrics_count_verdicts_and_refusals(server):
    def counts():
        families = text_string_to_metric_families(server.client.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    before = counts()
    server.identify(jpeg(0, 900))
    server.identify(bytes(5_000_000))
    after = counts()
    for key in (
        ("cgap_verdicts_total", "match"),
        ("cgap_refusals_total", "413"),
        ("cgap_request_seconds_count", "/v1/identify", "200"),
    ):
        assert after[key] == before.get(key, 0) + 1


def test_overload_gets_retry_after(server):
    parts = [("file", b"no photo")] * 64
    with ThreadPoolExecutor(8) as pool:
        calls = [
            pool.submit(server.client.post, "/v1/identify/batch", files=parts) for _ in range(8)
        ]
    outcomes = {(c.result().status_code, c.result().headers.get("Retry-After")) for c in calls}
    assert outcomes == {(200, None), (503, "1")}


@contextmanager
def steady_requests(server, data):
    responses, done = [], threading.Event()

    def ask():
        while not done.wait(0.1):
            responses.append(server.identify(data))

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(ask) for _ in range(2)]
        try:
            wait_until(lambda: responses)
            yield responses
        finally:
            done.set()
    for client in clients:
        client.result()


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_new_camera_rolls_out_with_no_failed_request(server, collection, tmp_path, page):
    page.goto(server.url)
    known = shutil.copytree(collection[1], tmp_path / "known")
    (known / "added").mkdir()
    (known / "empty").mkdir()
    for scene in range(3):
        (known / "added" / f"{scene}.jpg").write_bytes(jpeg(5, 500 + scene))
    with steady_requests(server, jpeg(5, 500)) as responses:
        cgap_jobs.triage(collection[0], server.case, known=known, case_number="2027/9")
        wait_until(
            lambda: responses[-1].json()["case_version"] != responses[0].json()["case_version"]
        )
    assert {response.status_code for response in responses} == {200}
    seen = {(r.json()["case_version"], r.json()["camera"]) for r in responses}
    assert sorted(camera for _, camera in seen) == ["", "added"]
    expect(page.locator("#case")).to_contain_text(
        "Case 2027/9. Known cameras: added, camera0", timeout=120_000
    )
    expect(page.locator("#skipped")).to_contain_text("empty")


@pytest.mark.parametrize(("deployment", "allowed"), [("Scorer", {200}), ("Gateway", {200, 503})])
def test_a_killed_replica_comes_back(server, deployment, allowed):
    with steady_requests(server, jpeg(0, 900)) as responses:
        killed = server.replicas(deployment)[0]
        killed.kill()
        count = len(responses)
        wait_until(lambda: len(responses) > count + 4 and responses[-1].status_code == 200)
    assert {response.status_code for response in responses} <= allowed
    assert {r.json()["camera"] for r in responses if r.status_code == 200} == {"camera0"}
    wait_until(lambda: set(server.replicas(deployment)) - {killed})


def test_a_new_model_rolls_out_with_no_failed_request(server):
    with steady_requests(server, jpeg(0, 900)) as responses:
        cgap_jobs.train(server.case, cgap_jobs.TrainingOptions("small", "cpu", steps=2))
        wait_until(lambda: responses[-1].json()["model_version"])
    assert {(r.status_code, r.json()["camera"]) for r in responses} == {(200, "camera0")}
    trained = cgap_jobs.Identifier(server.case).model_version
    assert {response.json()["model_version"] for response in responses} == {None, trained}


def test_schemathesis_passes(server, tmp_path):
    # No schema can say that bytes must be a photo, so 422 is a fair answer to valid input.
    config = '[checks.positive_data_acceptance]\nexpected-statuses = ["2xx", "422"]\n'
    (tmp_path / "schemathesis.toml").write_text(config)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = ["--checks=all", "--max-examples=15", "--seed=1", "--request-timeout=120"]
    done = subprocess.run(
        [*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 6" in done.stdout, done.stdout
