"""Which nodes can use the GPUs that they advertise. Only the driver's words reach the user."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import ray

from cgap.gpu.availability import expect_gpu, give_up_gpu, gpu_fault, try_gpu
from cgap.gpu.faults import fallback_notice
from cgap_jobs.execution.ray_tasks import live_nodes, run_on_each


class Outcome(NamedTuple):
    result: Any
    node: str
    gpu_fault: str


def with_gpu_fault(step: Callable[..., Any], *arguments: Any) -> Outcome:
    """On a worker, also one that joined after the start."""
    if ray.get_gpu_ids():
        expect_gpu()
    return Outcome(step(*arguments), ray.util.get_node_ip_address(), gpu_fault())


class GpuWatch:
    """Says once for each node that its GPU does not work."""

    def __init__(self) -> None:
        self._named: set[str] = set()
        self._works: dict[str, bool] = {}

    def any_works(self, share: float) -> bool:
        """Steps that waited for a useless GPU would leave most of the cores idle."""
        nodes = live_nodes("GPU")
        untried = [node for node in nodes if node["NodeID"] not in self._works]
        for node, outcome in run_on_each(untried, _trial, num_gpus=share):
            self._works[node["NodeID"]] = not outcome.gpu_fault
            self.result_of(outcome)
        return any(self._works.get(node["NodeID"]) for node in nodes)

    def result_of(self, outcome: Outcome) -> Any:
        if outcome.gpu_fault and outcome.node not in self._named:
            self._named.add(outcome.node)
            fault = f"on the node {outcome.node}: {outcome.gpu_fault}"
            if outcome.node == ray.util.get_node_ip_address():
                give_up_gpu(fault)  # this process may meet the same fault, or has already
            else:
                logging.getLogger(__name__).warning(fallback_notice(fault))
        return outcome.result


def _trial() -> Outcome:
    return with_gpu_fault(try_gpu)
