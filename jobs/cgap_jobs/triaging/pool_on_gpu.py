"""Measure a shard of the pool on this worker's GPU."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from threading import Semaphore

from cgap.reading.formats import is_clip
from cgap.residuals.photo import Photo
from cgap_jobs.execution.isolation import Stopped, isolated
from cgap_jobs.storage import FileInfo
from cgap_jobs.threads import map_ahead
from cgap_jobs.triaging.pool import (
    LARGEST_AHEAD_BYTES,
    decoding_seconds,
    load_file,
    measure_file,
    measure_files,
)

# Each uses every core, so a few suffice to read one shard while another is on the device.
SHARDS_PER_GPU = 3
READERS = 16

_slots = Semaphore(SHARDS_PER_GPU)


def measure_files_on_gpu(files: Sequence[FileInfo], *, device: str = "cuda") -> Iterator[Photo]:
    small = [file for file in files if file.size <= LARGEST_AHEAD_BYTES]
    try:
        with _slots:
            photos = isolated(
                partial(_measure_together, small, device),
                seconds=decoding_seconds(LARGEST_AHEAD_BYTES),
                kind=f"gpu {os.environ.get('CUDA_VISIBLE_DEVICES')}",
            )
    except Stopped:
        # One by one, the file at fault costs only its own row.
        return measure_files(files)
    return (photos.get(file.path) or measure_file(file) for file in files)


def _measure_together(files: Sequence[FileInfo], device: str) -> dict[str, Photo]:
    """Reads the files itself, as a pipe is slower than a GPU."""
    from cgap.gpu.extraction import measure_batch

    paths = [file.path for file in files]
    loaded = dict(zip(paths, map_ahead(load_file, files, threads=READERS), strict=True))
    # Clips are left to the CPU's decoders.
    pictures = {
        p: data for p, data in loaded.items() if isinstance(data, bytes) and not is_clip(data)
    }
    photos = measure_batch(list(pictures.values()), list(pictures), device=device)
    photos += [photo for photo in loaded.values() if isinstance(photo, Photo)]
    return {photo.path: photo for photo in photos}
