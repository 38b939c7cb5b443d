"""What Ray's autoscaler, from its version 2, says about nodes that do not exist yet.

It publishes no limits, only which of the waiting requests it cannot meet.
"""

import ray
from ray._raylet import GcsClient  # type: ignore[attr-defined]
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.util.placement_group import PlacementGroup

ANSWER_SECONDS = 60


def cluster_can_grow() -> bool:
    # Only a node that a launcher or KubeRay started has a type.
    return is_autoscaler_v2(fetch_from_server=True) and any(
        node.ray_node_type_name for node in _status().cluster_resource_state.node_states
    )


def is_beyond_limits(group: PlacementGroup) -> bool:
    refused = _status().autoscaling_state.infeasible_gang_resource_requests
    return any(group.id.hex() in request.details for request in refused)


def _status() -> GetClusterStatusReply:
    client = GcsClient(ray.get_runtime_context().gcs_address)
    return GetClusterStatusReply.FromString(client.get_cluster_status(timeout_s=ANSWER_SECONDS))
