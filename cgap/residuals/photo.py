"""The record of one file, and the step that makes it."""

import hashlib
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from cgap.errors import NotAssessable, Unreadable
from cgap.reading.decoding import SIGNATURE_BYTES, Window, check_readable, read_picture, read_window
from cgap.residuals.code import Code, encode
from cgap.residuals.compression import coefficient_sizes, retention, typical_step
from cgap.residuals.content import describe_content
from cgap.residuals.noise import split_noise
from cgap.residuals.residual import noise_residual
from cgap.residuals.traces import central_area, processing_traces

REFERENCE_BITS = 4
HASH_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Photo:
    """A measured file. It has a code and traces, or else a failure and its reason."""

    path: str
    sha256: str
    width: int = 0
    height: int = 0
    code: Code | None = None
    traces: np.ndarray | None = None
    failure: str = ""  # the verdict: "unreadable" or "not_assessable"
    reason: str = ""
    exif_model: str = ""
    resized: bool = False  # a reference that was found to be a shrunk photo of its camera
    note: str = ""  # what is wrong with a damaged file


def failed(path: str, sha256: str, error: Unreadable | NotAssessable) -> Photo:
    failure = "unreadable" if isinstance(error, Unreadable) else "not_assessable"
    return Photo(path, sha256, failure=failure, reason=str(error))


def measure(data: bytes, path: str = "", *, reference: bool = False) -> Photo:
    """Hash and measure a file's bytes. References are few, so their codes are finer."""
    sha256 = hashlib.sha256(data).hexdigest()
    note = ""
    try:
        note = read_picture(data).note
        window = read_window(data)
        noise = split_noise(window.planes[0])
        content = describe_content(window.planes[0], noise.variance)
    except (Unreadable, NotAssessable) as error:
        return replace(failed(path, sha256, error), note=note)
    residual, bands = noise_residual(noise)
    code = encode(residual, content, bits=REFERENCE_BITS if reference else None)
    return replace(finished(path, sha256, window, code, noise.variance, bands), note=note)


def finished(
    path: str, sha256: str, window: Window, code: Code, variance: np.ndarray, bands: np.ndarray
) -> Photo:
    """The record of a window whose residual is encoded."""
    sizes = coefficient_sizes(window.planes[0][central_area(window.box)].copy())
    # Scaled so, a cell's energy stays the measure of how much fingerprint it should hold.
    code = code.scaled(retention(typical_step(sizes)))
    traces = processing_traces(window, variance, bands, sizes)
    size = window.width, window.height
    return Photo(path, sha256, *size, code, traces, exif_model=window.exif_model)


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
