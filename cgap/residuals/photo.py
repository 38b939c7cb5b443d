"""The record of one file, and the step that makes it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

import numpy as np

from cgap.errors import NotAssessable, Unreadable
from cgap.reading.decoding import SIGNATURE_BYTES, Picture, check_readable, read_picture
from cgap.residuals.residual import Residual
from cgap.residuals.traces import processing_traces

HASH_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Photo:
    """A measured file. It has a residual and traces, or else a failure and its reason."""

    path: str
    sha256: str
    width: int = 0
    height: int = 0
    residual: Residual | None = None
    traces: np.ndarray | None = None
    failure: str = ""  # the verdict: "unreadable" or "not_assessable"
    reason: str = ""
    exif_model: str = ""
    note: str = ""  # what is wrong with a damaged file
    exif_time: str = ""  # when it was taken, as "YYYY-MM-DD HH:MM:SS"


def failed(path: str, sha256: str, error: Unreadable | NotAssessable, note: str = "") -> Photo:
    failure = "unreadable" if isinstance(error, Unreadable) else "not_assessable"
    return Photo(path, sha256, failure=failure, reason=str(error), note=note)


def measure(data: bytes, path: str = "", *, reference: bool = False) -> Photo:
    """Hash and measure a file's bytes. References are few, so their residuals are finer."""
    sha256 = hashlib.sha256(data).hexdigest()
    try:
        picture = read_picture(data)
    except (Unreadable, NotAssessable) as error:
        return failed(path, sha256, error)
    return measured(path, sha256, picture, partial(Residual.of, fine=reference))


def measured(
    path: str, sha256: str, picture: Picture, extract: Callable[[np.ndarray], Residual]
) -> Photo:
    """The record of a decoded file, whose residual `extract` takes from its luma."""
    try:
        residual = extract(picture.luma)
    except NotAssessable as error:
        return failed(path, sha256, error, picture.note)
    (height, width), traces = picture.luma.shape, processing_traces(picture.sample)
    notes = {"exif_model": picture.exif_model, "exif_time": picture.exif_time, "note": picture.note}
    return Photo(path, sha256, width, height, residual, traces, **notes)


def measure_stream(stream: BinaryIO, size: int, path: str, *, reference: bool = False) -> Photo:
    """Like `measure`, but a file that is no photo is hashed without being held in memory."""
    head = stream.read(SIGNATURE_BYTES)
    try:
        check_readable(head, size)
    except Unreadable as error:
        digest = hashlib.sha256(head)
        while chunk := stream.read(HASH_CHUNK):
            digest.update(chunk)
        return failed(path, digest.hexdigest(), error)
    stream.seek(0)
    return measure(stream.read(), path, reference=reference)
