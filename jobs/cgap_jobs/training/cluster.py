"""What a running Ray can give to training. Ray itself would wait for ever for what it lacks."""

import ipaddress

import ray
from ray.util import placement_group, remove_placement_group

from cgap.errors import CgapError

# A batch of 32 patches keeps no more threads busy.
MOST_THREADS = 16
WAIT_SECONDS = 120


def cluster_has_gpu() -> bool:
    return any(node.get("GPU", 0) >= 1 for node in _nodes())


def is_on_loopback() -> bool:
    """Then all workers are on this machine."""
    return ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback


def check_shared_state(state: str | None) -> None:
    if state is None and len(_nodes()) > 1 and not is_on_loopback():
        raise CgapError(
            "a cluster needs a place for checkpoints that all its nodes share; name a mounted "
            "folder or an s3:// prefix with `cgap train --state` or `cgap tune --state`"
        )


def worker_resources(
    workers: int, device: str, *, most_threads: int = MOST_THREADS
) -> dict[str, float]:
    """The largest equal share that the cluster can give each of that many workers now."""
    for threads in range(1 if device == "cuda" else most_threads, 0, -1):
        share = {"CPU": float(threads)} | ({"GPU": 1.0} if device == "cuda" else {})
        if room_for(share) >= workers:
            _wait_until_free(share, workers)
            return share
    raise CgapError(
        f"the cluster is too small: {workers} workers each need {_in_words(share)}, "
        f"and it has room for {room_for(share)}"
    )


def room_for(share: dict[str, float]) -> int:
    return sum(int(min(node.get(kind, 0) // share[kind] for kind in share)) for node in _nodes())


def _wait_until_free(share: dict[str, float], workers: int) -> None:
    group = placement_group([share] * workers)
    try:
        if not group.wait(WAIT_SECONDS):
            raise CgapError(
                f"the cluster is busy: {workers} times {_in_words(share)} did not come free "
                f"in {WAIT_SECONDS} s"
            )
    finally:
        remove_placement_group(group)


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _in_words(share: dict[str, float]) -> str:
    return " and ".join(f"{amount:g} {kind}" for kind, amount in share.items())
