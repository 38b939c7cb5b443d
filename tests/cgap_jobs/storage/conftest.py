import logging
import os
import secrets
from threading import Lock, Thread

import pytest

from cgap_jobs.storage import store_for
from cgap_jobs.storage.s3_client import client

# A server of your own, such as SeaweedFS, in place of moto's.
OWN_SERVER = os.environ.get("CGAP_TEST_S3_ENDPOINT")


class Faulty:
    """Moto's S3. `fault(request)` may return an error code, or "cut" to break off the body."""

    def __init__(self, app):
        self.app, self.fault, self.one_at_a_time = app, lambda request: None, Lock()

    def __call__(self, request, respond):
        fault = self.fault(request)
        if isinstance(fault, tuple):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond(f"{fault[0]} Error", [])
            return [f"<Error><Code>{fault[1]}</Code><Message>No</Message></Error>".encode()]
        with self.one_at_a_time:  # as S3 applies conditional writes
            body = b"".join(self.app(request, respond))
        return [body[: len(body) // 2] if fault == "cut" else body]


@pytest.fixture(scope="session")
def moto_server():
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, Faulty(create_backend_app("s3")), threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture
def bucket(request, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    endpoint = OWN_SERVER or f"http://127.0.0.1:{request.getfixturevalue('moto_server').port}"
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_MAX_ATTEMPTS": "2",
    }.items():
        monkeypatch.setenv(name, value)
    client().create_bucket(Bucket=(name := f"b{secrets.token_hex(6)}"))
    return f"s3://{name}"


@pytest.fixture
def inject(moto_server, monkeypatch):
    if OWN_SERVER:
        pytest.skip("faults are injected into moto only")
    return lambda fault: monkeypatch.setattr(moto_server.app, "fault", fault)


@pytest.fixture
def put():
    def write(location, data):
        with store_for(location).create(location) as file:
            file.write(data)
        return location

    return write
