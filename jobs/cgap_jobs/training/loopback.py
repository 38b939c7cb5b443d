"""A process group that stays on loopback.

Ray Train's own meets at a TCP store, which listens on every interface and takes anyone's word.
Workers on one machine can meet at a file instead.
"""

import os
import socket
import tempfile
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
from ray.train.backend import Backend
from ray.train.torch import TorchConfig
from torch import distributed


@dataclass
class LoopbackConfig(TorchConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _LoopbackBackend


class _LoopbackBackend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="cgap-")
        size, meeting = len(worker_group), f"{self._folder.name}/meeting"
        joining = [
            worker_group.execute_single_async(rank, _join, backend_config, meeting, rank, size)
            for rank in range(size)
        ]
        ray.get(joining)

    def on_shutdown(self, worker_group: Any, backend_config: Any) -> None:
        self._folder.cleanup()


def _join(config: TorchConfig, meeting: str, rank: int, size: int) -> None:
    interface = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    os.environ.update(GLOO_SOCKET_IFNAME=interface, NCCL_SOCKET_IFNAME=interface)
    distributed.init_process_group(
        config.backend,
        store=distributed.FileStore(meeting, size),
        rank=rank,
        world_size=size,
        timeout=timedelta(seconds=config.timeout_s),
    )
