"""Measure a batch of files: nvJPEG beside the CPU's decoders, then residuals on the GPU."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from cgap.errors import NotAssessable, Unreadable
from cgap.gpu.decoding import Decoder, PlainJpeg, nvjpeg, plain_jpeg, trial_jpeg
from cgap.gpu.faults import reporting, unusable
from cgap.gpu.residuals import noise_residual, quantise, split_noise
from cgap.gpu.transfer import stack_on_device, to_host, wait_for
from cgap.reading.decoding import Window, read_window
from cgap.residuals.code import assemble, default_bits
from cgap.residuals.content import describe_content
from cgap.residuals.photo import Photo, failed, finished, measure

Item = TypeVar("Item")

# The share of plain JPEGs that nvJPEG takes. The cores are busy with the other steps.
NVJPEG_SHARE = 1.0
FILES_AT_ONCE = 128
DEVICE_BATCH = 32
MOST_CHANGED_BYTES = 0.01
# Threads take turns at each of the device's two steps, which bounds its memory.
_DECODING, _FILTERING = threading.Lock(), threading.Lock()


class _Filtered(NamedTuple):
    """What the device returns for one photo."""

    variance: np.ndarray
    bands: np.ndarray
    scales: np.ndarray
    steps: np.ndarray
    bits: int


def measure_batch(
    files: Sequence[bytes], paths: Sequence[str], *, device: str = "cuda"
) -> list[Photo]:
    """What `measure` gives for each file, up to rounding. Safe to call from several threads.

    A bad file gets its reason; a device that does not work raises `CgapError`.
    """
    named = list(zip(files, paths, strict=True))
    with _DECODING:
        _check(device)
        decoder = _decoder(device)
    with reporting("PyTorch"):
        batches = _batches(named, FILES_AT_ONCE)
        return [photo for batch in batches for photo in _measure(batch, decoder, device)]


def decode_batch(
    files: Sequence[bytes], decoder: Decoder | None
) -> tuple[Sequence[str], list[Window | Unreadable | NotAssessable]]:
    """Each file's hash, and its window or why it has none."""
    hashes, jpegs = zip(*_threads().map(partial(_plan, decoder=decoder), files), strict=True)
    on_cpu = {n: _threads().submit(_read, files[n]) for n, jpeg in enumerate(jpegs) if not jpeg}
    windows: dict[int, Window] = {}
    for numbers in _batches([n for n, jpeg in enumerate(jpegs) if jpeg], DEVICE_BATCH):
        assert decoder
        with _DECODING:
            decoded = decoder.windows([jpegs[n] for n in numbers])
        for number, window in zip(numbers, decoded, strict=True):
            if window:
                windows[number] = window
            else:
                on_cpu[number] = _threads().submit(_read, files[number])
    return hashes, [windows.get(n) or on_cpu[n].result() for n in range(len(files))]


def _measure(
    named: Sequence[tuple[bytes, str]], decoder: Decoder | None, device: str
) -> list[Photo]:
    files, paths = zip(*named, strict=True)
    hashes, windows = decode_batch(files, decoder)
    photos: dict[int, Future[Photo]] = {}
    by_side = defaultdict(list)
    for number, window in enumerate(windows):
        if isinstance(window, Window):
            by_side[window.planes.shape].append((number, window))
        else:
            photos[number] = _threads().submit(failed, paths[number], hashes[number], window)
    for alike in by_side.values():
        for batch in _batches(alike, DEVICE_BATCH):
            filtered = _filter([window.planes[0] for _, window in batch], device)
            for (number, window), maps in zip(batch, filtered, strict=True):
                arguments = paths[number], hashes[number], window, maps
                photos[number] = _threads().submit(_finish, *arguments)
    return [photos[number].result() for number in range(len(files))]


def _plan(data: bytes, decoder: Decoder | None) -> tuple[str, PlainJpeg | None]:
    digest = hashlib.sha256(data).digest()
    # The hash picks the decoder, not a race, so that a second run gives the same codes.
    jpeg = plain_jpeg(data) if decoder and digest[0] < 256 * NVJPEG_SHARE else None
    taken = decoder and jpeg and jpeg.sampling in decoder.repeats_chroma
    return digest.hex(), jpeg if taken else None


def _read(data: bytes) -> Window | Unreadable | NotAssessable:
    try:
        return read_window(data)
    except (Unreadable, NotAssessable) as error:
        return error


def _filter(luma: Sequence[np.ndarray], device: str) -> list[_Filtered]:
    bits = default_bits(luma[0].size)
    with _FILTERING:
        noise = split_noise(stack_on_device(luma, device))
        residual, bands = noise_residual(noise)
        variance, spectra, scales, steps = map(
            partial(to_host, wait=False), (noise.variance, bands, *quantise(residual, bits))
        )
        wait_for(device)
    return [_Filtered(variance[n], spectra[n], scales[n], steps[n], bits) for n in range(len(luma))]


def _finish(path: str, sha256: str, window: Window, maps: _Filtered) -> Photo:
    try:
        content = describe_content(window.planes[0], maps.variance)
    except NotAssessable as error:
        return failed(path, sha256, error)
    code = assemble(maps.scales.copy(), maps.steps, content, maps.bits)
    return finished(path, sha256, window, code, maps.variance, maps.bands)


@cache
def _check(device: str) -> None:
    data = trial_jpeg(0)
    with reporting("PyTorch"):
        found, expected = _measure([(data, "")], None, device)[0].code, measure(data).code
    if not (found and expected) or np.mean(found.levels != expected.levels) > MOST_CHANGED_BYTES:
        raise unusable("PyTorch", "a trial photo gave a wrong residual")


@cache
def _decoder(device: str) -> Decoder | None:
    # nvJPEG comes with the `nvjpeg` extra; without it the CPU decodes everything.
    if torch.device(device).type != "cuda" or not find_spec("torchvision"):
        return None
    with reporting("torchvision's nvJPEG"):
        return Decoder(partial(nvjpeg, device=device))


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="cgap-gpu")


def _batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
