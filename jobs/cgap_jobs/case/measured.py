"""A measured photo as bytes: in the cache of references, or concealed in place of its file."""

import hashlib
import json
import struct

import numpy as np

from cgap.errors import CgapError, Unreadable
from cgap.residuals.photo import Photo, failed
from cgap.residuals.residual import Residual

FACTS = ("width", "height", "failure", "reason", "exif_model", "exif_time", "exif_zoom", "note")
# With this start, a file is a reference like any other: hashed, kept and verified by its content.
CONCEALED = b"cgap-ref"


def pack_photo(photo: Photo) -> bytes:
    facts = {name: getattr(photo, name) for name in FACTS}
    traces = None if photo.traces is None else photo.traces.tolist()
    residual = photo.residual.to_bytes() if photo.residual else b""
    return json.dumps([facts, traces]).encode() + b"\n" + residual


def unpack_photo(data: bytes, path: str, sha256: str) -> Photo:
    line, _, residual = data.partition(b"\n")
    facts, traces = json.loads(line)
    if residual:
        facts |= {"residual": Residual.from_bytes(residual), "traces": np.array(traces, np.float16)}
    return Photo(path, sha256, **facts)


def is_concealed(head: bytes) -> bool:
    return head.startswith(CONCEALED)


def read_concealed(data: bytes, path: str) -> Photo:
    sha256 = hashlib.sha256(data).hexdigest()
    try:
        return unpack_photo(data.removeprefix(CONCEALED), path, sha256)
    except (CgapError, TypeError, ValueError, struct.error) as error:
        return failed(path, sha256, Unreadable(f"a concealed reference, but unusable: {error}"))
