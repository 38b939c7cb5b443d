"""Single Ray tasks, which start sooner than a Ray Data job, and the errors of both."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import ray
from ray.exceptions import (
    NodeDiedError,
    ObjectLostError,
    OutOfDiskError,
    OutOfMemoryError,
    RayActorError,
    TaskUnschedulableError,
    WorkerCrashedError,
)
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cgap.errors import CgapError

Node = dict[str, Any]

# After a lost worker or node. Ray Data's default, no limit, would hang on a step that always dies.
RETRIES = 10
CLUSTER_FAILURES = (
    NodeDiedError,
    ObjectLostError,
    OutOfDiskError,
    OutOfMemoryError,
    RayActorError,
    WorkerCrashedError,
)


def result_or_error(step: Callable[..., Any], *arguments: Any) -> Any:
    """Ray would wrap a raised error in a traceback."""
    try:
        return step(*arguments)
    except CgapError as error:
        return error


def unwrap(result: Any) -> Any:
    if isinstance(result, CgapError):
        raise result
    return result


run_task: Any = ray.remote(max_retries=RETRIES)(result_or_error)


@contextmanager
def explained_failures() -> Iterator[None]:
    try:
        yield
    except CLUSTER_FAILURES as error:
        cause = str(error).strip().splitlines()[0]
        raise CgapError(f"Ray gave up on a step; run again to go on from here. {cause}") from error


def warm_workers() -> None:
    for _ in range(int(ray.cluster_resources().get("CPU", 0))):
        run_task.remote(_warm)


def live_nodes(resource: str) -> list[Node]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get(resource)]


def run_on_other_nodes(step: Callable[[], object]) -> None:
    here = ray.get_runtime_context().get_node_id()
    run_on_each([node for node in live_nodes("CPU") if node["NodeID"] != here], step)


def run_on_each(nodes: list[Node], step: Callable[[], Any], **needs: Any) -> list[tuple[Node, Any]]:
    """The step's `CgapError` names its node."""
    tasks, results = [], []
    for node in nodes:
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        tasks.append(run_task.options(num_cpus=0, scheduling_strategy=there, **needs).remote(step))
    for node, task in zip(nodes, tasks, strict=True):
        try:
            results.append((node, unwrap(ray.get(task))))
        except (NodeDiedError, TaskUnschedulableError):
            continue  # it has left, and will get no work
        except CgapError as error:
            raise CgapError(f"on the node {node['NodeManagerAddress']}: {error}") from error
    return results


def _warm() -> None:
    import_module("ray.data")
