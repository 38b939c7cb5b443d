"""Start or join Ray. Local Ray talks to nothing but loopback."""

import logging
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cgap.errors import CgapError

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray posts a report even when statistics are off, so give it nowhere to go.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
CONNECT_SECONDS = 10
# For a port that answers, but not as Ray.
IMPATIENT = {"RAY_NUM_REDIS_GET_RETRIES": "2", "RAY_py_gcs_connect_timeout_s": "5"}
# Ray keeps the first token that a process sees.
TOKEN = secrets.token_hex(32)


@contextmanager
def ray_session(address: str, **local_options: Any) -> Iterator[None]:
    """`address` is "local" or a cluster's. A Ray that the caller already runs is used as it is.

    Ray reads some of these settings on import, so import it only inside the block.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
    elif address == "local":
        with _local_ray(local_options):
            yield
    else:
        _check_reachable(address)
        with _environment(QUIET | IMPATIENT), _connected(address=address):
            yield


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("expected auto, off, local or HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CgapError(f"cannot reach Ray at {address}: {cause}") from error


@contextmanager
def _local_ray(options: dict[str, Any]) -> Iterator[None]:
    settings = QUIET | LOOPBACK_ONLY | {"RAY_AUTH_TOKEN": TOKEN}
    with tempfile.TemporaryDirectory(prefix="cgap-") as home, _environment(settings):
        # Without this file in HOME, Ray's services ask cloud metadata addresses where they run.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        defaults = {
            "address": "local",
            "include_dashboard": False,
            "_node_ip_address": "127.0.0.1",
            # Workers get the real home back, with its AWS settings and caches.
            "runtime_env": {"env_vars": {"HOME": str(Path.home())}},
        }
        services = {"HOME": home, "PYTHONUSERBASE": _user_base()}
        with _connected(services, **defaults | options):
            yield


@contextmanager
def _connected(services: dict[str, str] | None = None, **options: Any) -> Iterator[None]:
    import ray

    try:
        with _environment(services or {}):
            ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    except Exception as error:  # a node that starts too slowly raises no narrower kind
        raise CgapError(f"cannot use Ray at {options['address']}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


def _user_base() -> str:
    """Where `pip install --user` put packages, which Python would seek under the other home."""
    import site

    return site.getuserbase()


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
