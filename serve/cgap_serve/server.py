"""`cgap serve`: the application on a Ray of its own, on this machine."""

import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from cgap.errors import CgapError
from cgap_jobs.execution.ray_session import ray_session
from cgap_serve import settings
from cgap_serve.access import is_loopback
from cgap_serve.door import PROXY_ENVIRONMENT
from cgap_serve.snapshot import Snapshot

NAME = "cgap"
SERVE_ENVIRONMENT = PROXY_ENVIRONMENT | {
    # Each of these would open ports on all interfaces.
    "RAY_SERVE_ENABLE_HA_PROXY": "0",
    "RAY_SERVE_ENABLE_DIRECT_INGRESS": "0",
    # Our replicas never block their event loops, so requests need not hop between threads.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    # On a busy machine, Serve would kill a proxy that is merely slow.
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "120",
    "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "60",
}


@contextmanager
def serving(case: str, host: str, port: int) -> Iterator[str]:
    """Yields the endpoint's URL once it answers. It takes over the process's environment."""
    if not is_loopback(host) and not settings.bearer_token():
        raise CgapError(
            f"other machines can reach {host or 'an empty host'}, so it needs a bearer token: "
            f"put a long random one in {settings.TOKEN_VARIABLE}"
        )
    # Replicas would retry these for minutes, and bury the cause in their logs.
    settings.most_upload_bytes()
    address, port = _free_address(host, port)
    Snapshot(case)

    os.environ.update(SERVE_ENVIRONMENT)
    with ray_session("local"):
        from ray import serve
        from ray.exceptions import RayError

        from cgap_serve.app import build

        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray's prints a stack dump
        logging.getLogger("ray.serve").setLevel(logging.WARNING)
        patience = 1.5 * settings.SECONDS_TO_ANSWER
        try:
            serve.start(
                http_options={"host": address, "port": port, "request_timeout_s": patience},
                logging_config={"enable_access_log": False},
            )
            serve.run(build({"case": case}), name=NAME)
        except (RayError, RuntimeError, TimeoutError) as error:
            raise CgapError(f"the endpoint did not start: {error}") from error
        try:
            yield f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        finally:
            # A second Ctrl-C would leave Ray half stopped.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            serve.delete(NAME)  # lets the requests under way finish


def _free_address(host: str, port: int) -> tuple[str, int]:
    """Ray binds with SO_REUSEPORT, so a second server would silently get half of the requests."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family) as own, socket.socket(family) as probe:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            own.bind((host, port))
            probe.settimeout(2)
            if port and probe.connect_ex(own.getsockname()) == 0:
                raise CgapError(f"cannot listen on {host}, port {port}: it is already in use")
            return own.getsockname()[:2]
    except OSError as error:
        raise CgapError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
