"""Data-parallel training on Ray Train."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

import ray
import ray.train
import torch
from ray.exceptions import RayError
from ray.train import Checkpoint, CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.util.queue import Queue
from torch.nn.parallel import DistributedDataParallel

from cgap.errors import CgapError
from cgap.hbsa.examples import Examples
from cgap_jobs.training.cluster import is_on_loopback, worker_resources
from cgap_jobs.training.loopback import LoopbackConfig
from cgap_jobs.training.session import Plan, Session, Trained, read_saved
from cgap_jobs.training.state import RETRIES, RunState

CHECKPOINTS = 10
# How long a worker waits for another that has fallen silent.
SILENCE_SECONDS = 300


def train_on_ray(
    examples: Examples, plan: Plan, workers: int, state: RunState, advance: Callable[[int], None]
) -> Trained:
    """Goes on from the last checkpoint in `state`, after a lost worker or an interruption."""
    share = worker_resources(workers, plan.device)
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    config_class = LoopbackConfig if is_on_loopback() else TorchConfig
    with _relayed(advance) as progress:
        trainer = TorchTrainer(
            _work,
            train_loop_config={
                "examples": ray.put(examples),
                "plan": plan,
                "threads": int(share["CPU"]),
                "progress": progress,
            },
            torch_config=config_class(timeout_s=SILENCE_SECONDS),
            scaling_config=ScalingConfig(
                num_workers=workers, use_gpu="GPU" in share, resources_per_worker=share
            ),
            run_config=RunConfig(
                name=state.name,
                storage_path=state.root,
                failure_config=FailureConfig(RETRIES, controller_failure_limit=RETRIES),  # type: ignore[call-arg]
                checkpoint_config=CheckpointConfig(num_to_keep=2),
            ),
        )
        try:
            checkpoint = trainer.fit().checkpoint
        except ray.train.TrainingFailedError as error:
            raise state.failure(error) from error
    if checkpoint is None:
        raise CgapError(f"Ray Train left no checkpoint in {state.location}")
    with checkpoint.as_directory() as folder:
        ran = f"on Ray Train ({workers} x {plan.device})"
        return Trained(*read_saved(folder), plan.min_pce, ran)


def _work(config: dict[str, Any]) -> None:
    torch.set_num_threads(config["threads"])
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    session = Session(
        ray.get(config["examples"]),
        config["plan"],
        device=get_device(),
        wrap=DistributedDataParallel if size > 1 else None,
        rank=rank,
        world_size=size,
    )
    session.resume(ray.train.get_checkpoint())
    for number in session.stretches(CHECKPOINTS):
        with tempfile.TemporaryDirectory() as folder:
            if rank == 0:
                session.save(folder)
            checkpoint = None if rank else Checkpoint.from_directory(folder)
            ray.train.report(session.curve[-1]._asdict(), checkpoint)
        if rank == 0:
            config["progress"].put(100 * number // CHECKPOINTS)


@contextmanager
def _relayed(advance: Callable[[int], None]) -> Iterator[Queue]:
    """A queue on which a worker says how far it is."""
    queue = Queue(actor_options={"num_cpus": 0})

    def relay() -> None:
        shown = 0
        with suppress(RayError):
            while (done := queue.get()) is not None:
                advance(done - shown)
                shown = done

    thread = Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        with suppress(RayError):  # a lost progress bar must not cost the result
            queue.put(None)
        thread.join()
        queue.shutdown(force=True)
