"""The record of one file, and the step that makes it."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

import numpy as np

from cgap.errors import NotAssessable, Unreadable
from cgap.reading.decoding import Picture, open_clip, read_picture
from cgap.reading.formats import is_clip
from cgap.reading.pillow import picture_of
from cgap.residuals.clip import clip_residual
from cgap.residuals.residual import Residual
from cgap.residuals.traces import processing_traces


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
    exif_zoom: float = 1.0


def failed(path: str, sha256: str, error: Unreadable | NotAssessable, note: str = "") -> Photo:
    failure = "unreadable" if isinstance(error, Unreadable) else "not_assessable"
    return Photo(path, sha256, failure=failure, reason=str(error), note=note)


def measure(data: bytes, path: str = "", *, reference: bool = False) -> Photo:
    """Hash and measure a file's bytes. References are few, so their residuals are finer."""
    sha256 = hashlib.sha256(data).hexdigest()
    if is_clip(data):
        return measure_clip(io.BytesIO(data), path, sha256, reference=reference)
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
    photo = Photo(path, sha256, width, height, residual, traces, note=picture.note)
    model, time, zoom = picture.exif
    return replace(photo, exif_model=model, exif_time=time, exif_zoom=zoom)


def measure_clip(stream: BinaryIO, path: str, sha256: str, *, reference: bool = False) -> Photo:
    """One record for a clip of any length, of which only a part is read."""
    try:
        with open_clip(stream) as clip:
            picture = picture_of(clip.first_image(), clip.exif)
            residual = clip_residual(clip.frames(), fine=reference)
    except (Unreadable, NotAssessable) as error:
        return failed(path, sha256, error)
    note = "the file is damaged or cut short: some frames do not decode" * clip.is_damaged
    return replace(measured(path, sha256, picture, lambda _: residual), note=note)
