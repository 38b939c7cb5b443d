"""The Serve application: a gateway in front of decoders and scorers, which scale apart."""

from collections.abc import Mapping
from typing import Any

import ray
from ray import serve

from cgap.errors import CgapError
from cgap_jobs.case.folder import Case
from cgap_serve import settings
from cgap_serve.replicas import LARGEST_BATCH, Decoder, Gateway, Scorer

# With half a core each, both kinds of replica can grow to one for each core.
CPU_SHARE = 0.5
GPU_SHARE = 0.25
GATEWAY_REQUESTS = 4 * settings.MOST_UPLOADS


def build(arguments: Mapping[str, str]) -> serve.Application:
    """`arguments` is `{"case": LOCATION}`. A Serve config can override each deployment."""
    if set(arguments) != {"case"}:
        raise CgapError(f"the application takes one argument, `case`, not {sorted(arguments)}")
    resources = ray.cluster_resources() if ray.is_initialized() else {}
    cores, gpus = max(1, int(resources.get("CPU", 1))), resources.get("GPU", 0)

    decoder = _deployment(
        Decoder,
        ray_actor_options={"num_cpus": CPU_SHARE},
        max_ongoing_requests=2,
        autoscaling_config=_scaling(cores, queue=2),
    )
    scorer = _deployment(
        Scorer,
        ray_actor_options={"num_cpus": CPU_SHARE, "num_gpus": GPU_SHARE if gpus else 0},
        max_ongoing_requests=2 * LARGEST_BATCH,
        autoscaling_config=_scaling(min(cores, int(gpus / GPU_SHARE) or cores), queue=8),
    )
    gateway = _deployment(
        serve.ingress()(Gateway),
        ray_actor_options={"num_cpus": 0},
        max_ongoing_requests=GATEWAY_REQUESTS,
        max_queued_requests=GATEWAY_REQUESTS,
        backpressure_config={"retry_after_s": settings.SECONDS_TO_RETRY},
    )
    return gateway.bind(decoder.bind(), scorer.bind(Case.at(arguments["case"]).location))


def _deployment(replica: type, **options: Any) -> serve.Deployment:
    # Ray's access log would keep the names of uploads.
    logging = {"enable_access_log": False}
    return serve.deployment(replica, health_check_period_s=2, logging_config=logging, **options)


def _scaling(most: int, *, queue: int) -> dict[str, int]:
    return {
        "min_replicas": 1,
        "max_replicas": most,
        "target_ongoing_requests": queue,
        "upscale_delay_s": 10,
        "downscale_delay_s": 300,
    }
