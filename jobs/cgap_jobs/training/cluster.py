"""What a running Ray can give to training. Ray itself would wait for ever for what it lacks."""

import ipaddress
import time
from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from cgap.errors import CgapError
from cgap_jobs.training.autoscaler import cluster_can_grow, is_beyond_limits

# A batch of 32 patches keeps no more threads busy.
MOST_THREADS = 16
WAIT_SECONDS = 120
# A new node boots, and pulls an image of several gigabytes.
GROWTH_SECONDS = 1200
GPU_WORKER = {"CPU": 1.0, "GPU": 1.0}


def cluster_has_gpu(*, may_grow: bool = False) -> bool:
    """With `may_grow`, the autoscaler is asked for one if none is running."""
    return room_for(GPU_WORKER) > 0 or (may_grow and _grow(GPU_WORKER, 1))


def is_on_loopback() -> bool:
    """Then all workers are on this machine."""
    return ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback


def check_shared_state(state: str | None) -> None:
    if state is None and not is_on_loopback() and (len(_nodes()) > 1 or cluster_can_grow()):
        raise CgapError(
            "a cluster needs a place for checkpoints that all its nodes share; name a mounted "
            "folder or an s3:// prefix with `cgap train --state` or `cgap tune --state`"
        )


def worker_resources(
    workers: int, device: str, *, most_threads: int = MOST_THREADS
) -> dict[str, float]:
    """The largest equal share for that many workers, on new nodes where the autoscaler agrees."""
    largest_node = max(int(node.get("CPU", 0)) for node in _nodes())
    threads = range(max(min(most_threads, largest_node), 1), 0, -1)
    shares = [GPU_WORKER] if device == "cuda" else [{"CPU": float(count)} for count in threads]
    for share in shares:
        if room_for(share) >= workers:
            _wait_until_free(share, workers)
            return share
        # Each refusal takes the autoscaler some seconds, so it is asked only for the extremes.
        if share in (shares[0], shares[-1]) and _grow(share, workers):
            return share
    limit = "; `ray status` shows why it did not grow" if cluster_can_grow() else ""
    raise CgapError(
        f"the cluster is too small: {workers} workers each need {_in_words(share)}, "
        f"and it has room for {room_for(share)}{limit}"
    )


def most_at_once(share: dict[str, float], wanted: int) -> int:
    """For workers that can wait their turn. Those that wait make the autoscaler add nodes."""
    return wanted if cluster_can_grow() else min(wanted, room_for(share))


def room_for(share: dict[str, float]) -> int:
    """On the nodes that are running."""
    return sum(int(min(node.get(kind, 0) // share[kind] for kind in share)) for node in _nodes())


def _wait_until_free(share: dict[str, float], workers: int) -> None:
    with _request(share, workers) as group:
        if not group.wait(WAIT_SECONDS):
            raise CgapError(
                f"the cluster is busy: {workers} times {_in_words(share)} did not come free "
                f"in {WAIT_SECONDS} s"
            )


def _grow(share: dict[str, float], workers: int) -> bool:
    """Waits for the new nodes. False if the cluster may not have them, or they do not come."""
    if not cluster_can_grow():
        return False
    deadline = time.monotonic() + GROWTH_SECONDS
    with _request(share, workers) as group:
        while not group.wait(1):
            if is_beyond_limits(group) or time.monotonic() > deadline:
                return False
    return True


@contextmanager
def _request(share: dict[str, float], workers: int) -> Iterator[PlacementGroup]:
    group = placement_group([share] * workers)
    try:
        yield group
    finally:
        remove_placement_group(group)


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _in_words(share: dict[str, float]) -> str:
    return " and ".join(f"{amount:g} {kind}" for kind, amount in share.items())
