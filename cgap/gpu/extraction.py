"""Measure a batch of files: nvJPEG beside the CPU's decoders, then residuals on the GPU."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from math import prod

import numpy as np
import torch

from cgap.errors import NotAssessable, Unreadable
from cgap.gpu.decoding import Decoder, nvjpeg, trial_jpeg
from cgap.gpu.faults import reporting, unusable
from cgap.gpu.residuals import extract
from cgap.reading.decoding import SIGNATURE_BYTES, Picture, check_readable, open_image, read_picture
from cgap.residuals.photo import Photo, failed, measured
from cgap.residuals.residual import Residual

# Whole frames are held together up to this many pixels, on the host and on the device.
PIXELS_AT_ONCE = 256_000_000
# Of a trial residual, relative to its norm. Rounding moves a few values by one step.
MOST_ERROR = 0.05
# A photo that keeps its pixels, and one that is resampled.
TRIAL_SIZES = ((302, 330), (1500, 1130))
_DECODING = threading.Lock()


def measure_batch(
    files: Sequence[bytes], paths: Sequence[str], *, device: str = "cuda"
) -> list[Photo]:
    """What `measure` gives for each file, up to rounding. Safe to call from several threads.

    A bad file gets its reason; a device that does not work raises `CgapError`.
    """
    if len(files) != len(paths):
        raise ValueError("each file needs one path")
    with _DECODING:
        _check(device)
        _decoder(device)
    photos: list[Photo] = []
    step = partial(_measure, device=device)
    with reporting("PyTorch"):
        for part in _batches(files):
            photos += _threads().map(step, files[part], paths[part], _decode(files[part], device))
    return photos


def _batches(files: Sequence[bytes]) -> Iterator[slice]:
    """Runs of files within `PIXELS_AT_ONCE`; a larger frame comes alone."""
    start, held = 0, 0
    for number, pixels in enumerate(map(_pixels, files)):
        if number > start and held + pixels > PIXELS_AT_ONCE:
            yield slice(start, number)
            start, held = number, 0
        held += pixels
    yield slice(start, len(files))


def _pixels(data: bytes) -> int:
    try:
        return prod(open_image(data, check_readable(data[:SIGNATURE_BYTES], len(data))).size)
    except Unreadable:
        return 0
    except Exception:  # the reader may still repair the header, to a frame of any size
        return PIXELS_AT_ONCE


def _decode(files: Sequence[bytes], device: str) -> list[Picture | None]:
    """None for each file that is left to the CPU's reader."""
    if not (decoder := _decoder(device)):
        return [None] * len(files)
    plans = list(_threads().map(decoder.plan, files))
    with _DECODING:
        pictures = iter(decoder.pictures([plan for plan in plans if plan]))
    return [next(pictures) if plan else None for plan in plans]


def _measure(data: bytes, path: str, picture: Picture | None, *, device: str) -> Photo:
    sha256 = hashlib.sha256(data).hexdigest()
    try:
        picture = picture or read_picture(data)
    except (Unreadable, NotAssessable) as error:
        return failed(path, sha256, error)
    return measured(path, sha256, picture, partial(extract, device=device))


@cache
def _check(device: str) -> None:
    for size in TRIAL_SIZES:
        luma = read_picture(trial_jpeg(0, size)).luma
        with reporting("PyTorch"):
            found, expected = extract(luma, device=device).values(), Residual.of(luma).values()
        if not np.linalg.norm(found - expected) <= MOST_ERROR * np.linalg.norm(expected):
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
