import ipaddress
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml
from playwright.sync_api import expect

from cgap.errors import CgapError
from cgap_serve.server import serving
from simulated import jpeg
from tracing import assert_loopback_only, needs_strace, strace


@needs_strace
def test_a_server_with_a_token_from_start_to_ctrl_c(start_server, finished_case, tmp_path, page):
    trace = tmp_path / "trace"
    with start_server(
        finished_case, tmp_path / "log", before=strace(trace), token="sesame"
    ) as server:
        assert server.client.get("/healthz").json() == {"status": "ok"}
        assert server.identify(jpeg(0, 900)).status_code == 401
        answer = server.identify(jpeg(0, 900), headers={"Authorization": "Bearer sesame"})
        assert answer.json()["camera"] == "camera0"

        page.goto(server.url)
        photo = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": jpeg(0, 900)}
        page.set_input_files("#photos", photo)
        expect(page.locator("article h2")).to_have_text("Not checked", timeout=120_000)
        for token, said in {"sesam": "is wrong", "“sesame”": "curly quotes", "sesame": ""}.items():
            page.get_by_label("Access token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("#refusal")).to_contain_text(said, timeout=120_000)
        expect(page.locator("article h2")).to_have_text("Match: camera0", timeout=120_000)
        expect(page.locator("#case")).to_contain_text("camera0", timeout=120_000)

        family = server.family()
        pids = {process.pid for process in family}
        listening = [c for c in psutil.net_connections() if c.pid in pids and c.status == "LISTEN"]
        assert server.replicas("Scorer")[0].pid in {c.pid for c in listening}
        for connection in listening:
            assert ipaddress.ip_address(connection.laddr.ip.removeprefix("::ffff:")).is_loopback

        # strace itself ends only when every descendant has.
        assert server.press_ctrl_c() == 0
    assert [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []
    assert "Traceback" not in server.log.read_text()
    assert_loopback_only(trace)


def refusal(case, host="127.0.0.1", port=0):
    with pytest.raises(CgapError) as raised, serving(os.fspath(case), host, port):
        pass
    return str(raised.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_another_host_needs_a_token(tmp_path, monkeypatch, host):
    monkeypatch.delenv("CGAP_TOKEN", raising=False)
    monkeypatch.setattr(socket, "socket", None)  # so that even a broken rule binds nothing
    assert "CGAP_TOKEN" in refusal(tmp_path, host)


def test_a_folder_that_is_no_case_is_refused(tmp_path):
    assert "is not a case" in refusal(tmp_path)


def test_a_port_is_not_shared_with_another_server(finished_case):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        assert "already in use" in refusal(finished_case, port=other.getsockname()[1])


def test_the_deploy_config_is_valid_and_on_loopback():
    config = Path(__file__).parents[2] / "serve" / "config.yaml"
    # In a process of its own, since Ray keeps the settings that it is first imported with.
    check = """
import sys, yaml
from ray._common.utils import import_attr
from ray.serve._private.build_app import build_app
from ray.serve.schema import ServeDeploySchema
(app,) = ServeDeploySchema.model_validate(yaml.safe_load(sys.stdin)).applications
built = build_app(import_attr(app.import_path)(app.args), name=app.name)
assert {d.name for d in app.deployments} < {d.name for d in built.deployments}
"""
    subprocess.run([sys.executable, "-c", check], input=config.read_bytes(), check=True)
    assert yaml.safe_load(config.read_text())["http_options"]["host"] == "127.0.0.1"
