"""What each replica does: decode, score, or speak HTTP."""

import asyncio
import logging
from typing import Any

import ray
from fastapi import FastAPI
from ray import serve
from ray._common.network_utils import build_address
from ray._common.tls_utils import add_port_to_grpc_server
from ray.serve._private import replica
from ray.serve.handle import DeploymentHandle

from cgap.gpu.availability import expect_gpu
from cgap.residuals.photo import Photo
from cgap_jobs.triaging.pool import measure_loaded
from cgap_serve.api import create_api
from cgap_serve.contents import measure_contents
from cgap_serve.dispatch import Dispatcher
from cgap_serve.snapshot import Json, Snapshot, simulated_photo

LARGEST_BATCH = 16
SECONDS_BETWEEN_LOOKS = 2
MOST_SECONDS_BETWEEN_LOOKS = 16

logger = logging.getLogger("ray.serve")


def keep_port_on_node_address() -> None:
    """Once its constructor ends, Ray 2.61 opens a replica's gRPC port on all interfaces.

    There is no setting for it. The node's own address is loopback under `cgap serve`.
    """

    def add_port(server: Any, _address: str) -> int:
        return add_port_to_grpc_server(server, build_address(ray.util.get_node_ip_address(), 0))

    replica.add_port_to_grpc_server = add_port


class Decoder:
    def __init__(self) -> None:
        keep_port_on_node_address()
        measure_loaded("", simulated_photo())  # starts a decoder before the replica reports healthy

    async def measure(self, data: bytes, name: str) -> Photo:
        return await asyncio.to_thread(measure_loaded, name, data)

    async def measure_contents(self, data: bytes, name: str) -> list[tuple[Photo, bytes]]:
        return await asyncio.to_thread(measure_contents, data, name)


class Scorer:
    async def __init__(self, case: str) -> None:  # type: ignore[misc]
        keep_port_on_node_address()
        if ray.get_gpu_ids():
            expect_gpu()
        self.snapshot = await asyncio.to_thread(Snapshot, case)
        self.follower = asyncio.create_task(self._follow_case())

    # No waiting: a batch is whatever arrived while the one before it was being judged.
    @serve.batch(max_batch_size=LARGEST_BATCH, batch_wait_timeout_s=0)  # type: ignore[arg-type]
    async def judge(self, photos: list[Photo], files: list[bytes]) -> list[Json]:  # type: ignore[misc]
        return await asyncio.to_thread(self.snapshot.answer, photos, files)

    async def describe(self) -> Json:
        return self.snapshot.describe()

    async def _follow_case(self) -> None:
        """The old version answers until the new one is loaded, checked and warm."""
        pause = SECONDS_BETWEEN_LOOKS
        while True:
            await asyncio.sleep(pause)
            try:
                self.snapshot = await asyncio.to_thread(self.snapshot.latest)
                pause = SECONDS_BETWEEN_LOOKS
            except Exception as error:  # a half-written case can fail in any way
                logger.warning("still serving version %s: %s", self.snapshot.version, error)
                pause = min(2 * pause, MOST_SECONDS_BETWEEN_LOOKS)


class Gateway:
    def __init__(self, decoder: DeploymentHandle, scorer: DeploymentHandle) -> None:
        keep_port_on_node_address()
        self.dispatcher = Dispatcher(decoder, scorer)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_api(self.dispatcher)
