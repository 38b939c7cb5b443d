"""Measure the files that the index does not hold yet."""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import TypeVar

from cgap.gpu.availability import on_gpu_or_cpu
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import Record, write_shard
from cgap_jobs.execution.isolation import stop_decoders
from cgap_jobs.execution.runner import Runner
from cgap_jobs.storage import FileInfo
from cgap_jobs.triaging.pool import Unfinished, measure_files
from cgap_jobs.triaging.pool_on_gpu import SHARDS_PER_GPU, measure_files_on_gpu
from cgap_jobs.triaging.visibility import check_case, check_nodes, check_unopened

SMALLEST_SHARD, LARGEST_SHARD = 4, 128
# From here on, a GPU repays loading PyTorch, and idle decoders take memory that grouping needs.
LARGE_FROM_PHOTOS = 2000

Item = TypeVar("Item")


def in_batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def batch_size(count: int, runner: Runner) -> int:
    """Small jobs are cut finer, to keep every worker busy."""
    return min(max(count // (8 * runner.workers), SMALLEST_SHARD), LARGEST_SHARD)


def extract(
    case: Case, files: Sequence[FileInfo], runner: Runner, advance: Callable[[int], None]
) -> Generator[Record, None, None]:
    """In the order of `files`. The workers go on while the caller uses the first."""
    check_nodes(case, files, runner)
    shards = in_batches(files, batch_size(len(files), runner))
    is_large = len(files) >= LARGE_FROM_PHOTOS
    workers = runner.on_gpus(SHARDS_PER_GPU) if is_large else runner
    written = workers.map(partial(_extract_shard, case, is_large), shards)
    for given, shard in zip(shards, written, strict=True):
        check_unopened([f for f, r in zip(given, shard, strict=True) if not r.sha256], runner)
        advance(len(shard))
        if is_large and given is shards[-1]:
            stop_decoders()
        yield from shard


def _extract_shard(case: Case, is_large: bool, files: Sequence[FileInfo]) -> list[Record]:
    check_case(case)
    on_either = partial(on_gpu_or_cpu, measure_files_on_gpu, measure_files)
    photos = on_either(files) if is_large else measure_files(files)
    return write_shard(
        case,
        (
            # Without a version it is read again next time.
            (file._replace(version="") if isinstance(photo, Unfinished) else file, photo)
            for file, photo in zip(files, photos, strict=True)
        ),
    )
