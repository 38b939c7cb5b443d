import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest


@dataclass
class Server:
    case: Path
    process: psutil.Popen
    url: str
    client: httpx.Client
    log: Path

    def identify(self, data, **options):
        return self.client.post("/v1/identify", content=data, **options)

    def family(self):
        return [self.process, *self.process.children(recursive=True)]

    def replicas(self, deployment):
        found = []
        for process in self.family():
            with suppress(psutil.Error):
                if f"ServeReplica:cgap:{deployment}" in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(120)


@contextmanager
def running_server(case, log, *, before=(), token=""):
    command = [*before, sys.executable, "-m", "cgap_jobs", "serve", str(case), "--port", "0"]
    settings = {"CGAP_TOKEN": token, "CGAP_MAX_UPLOAD_MB": "4"}
    with log.open("w") as output:
        process = psutil.Popen(
            command,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | settings,
            start_new_session=True,
            # A shell starts background jobs with Ctrl-C ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        deadline = time.monotonic() + 400
        while not (started := re.search(r"Serving .* at (\S+)", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        with httpx.Client(base_url=started[1], timeout=200, trust_env=False) as client:
            yield Server(case, process, started[1], client, log)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
            process.wait(120)


@pytest.fixture(scope="session")
def server(finished_case, tmp_path_factory):
    """`cgap serve` with default settings but a 4 MB limit, on a case of its own."""
    folder = tmp_path_factory.mktemp("served")
    with running_server(shutil.copytree(finished_case, folder / "case"), folder / "log") as running:
        yield running


@pytest.fixture
def start_server():
    return running_server
