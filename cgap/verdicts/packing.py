"""Fingerprints and galleries as Arrow files, which open without copying or unpickling."""

import base64
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import IO, Any

import numpy as np
import pyarrow as pa

from cgap.defaults import FILTER_VERSION
from cgap.errors import CgapError
from cgap.matching.fingerprint import Fingerprint, Member
from cgap.matching.thresholds import Thresholds
from cgap.matching.transform import Transform
from cgap.residuals.grid import BLOCK, Frame
from cgap.residuals.quantising import Quantised
from cgap.residuals.residual import Residual
from cgap.verdicts.gallery import Entry, Gallery, Reference
from cgap.verdicts.trace_model import TraceModel

MEMBER_FIELDS = [f.name for f in fields(Member) if f.name not in ("residual", "traces")]
FINGERPRINT_FIELDS = [f.name for f in fields(Fingerprint) if f.name != "members"]
SCHEMA = pa.schema([("blob", pa.large_binary())])


def pack_fingerprints(fingerprints: Sequence[Fingerprint]) -> pa.Buffer:
    """A second copy in memory, which `write_fingerprints` avoids."""
    write_fingerprints(sink := pa.BufferOutputStream(), fingerprints)
    return sink.getvalue()


def write_fingerprints(
    file: IO[bytes], fingerprints: Sequence[Fingerprint], header: Any = None
) -> None:
    """One record batch a fingerprint: each member's residual and traces, then its summary."""
    layout = [
        {name: getattr(fingerprint, name) for name in FINGERPRINT_FIELDS}
        | {"members": [{n: getattr(m, n) for n in MEMBER_FIELDS} for m in fingerprint.members]}
        for fingerprint in fingerprints
    ]
    metadata = {"filter": FILTER_VERSION, "layout": layout, "header": header}
    schema = SCHEMA.with_metadata({key: json.dumps(value) for key, value in metadata.items()})
    with pa.ipc.new_file(file, schema) as writer:
        for fingerprint in fingerprints:
            blobs = []
            for member in fingerprint.members:
                traces = b"" if member.traces is None else member.traces.tobytes()
                blobs += [member.residual.to_bytes(), traces]
            if len(fingerprint.counted) > 1:
                blobs += [part.tobytes() for part in fingerprint.summary]
            writer.write_batch(pa.record_batch([_binary_array(blobs)], schema=schema))


def stored_facts(data: pa.Buffer) -> tuple[int, list[dict[str, Any]], Any]:
    """The filter's version, each fingerprint's facts and the header, from a file of any version."""
    with _reading():
        metadata = pa.ipc.open_file(data).schema.metadata
        version = int(metadata.get(b"filter", 1))
        return version, json.loads(metadata[b"layout"]), json.loads(metadata[b"header"])


def unpack_fingerprints(data: pa.Buffer) -> tuple[list[Fingerprint], Any]:
    version, layout, header = stored_facts(data)
    if version != FILTER_VERSION:
        raise CgapError("these fingerprints come from another version of the filter")
    with _reading():
        reader = pa.ipc.open_file(data)
        return [_unpacked(f, reader.get_batch(n).column(0)) for n, f in enumerate(layout)], header


def pack_gallery(gallery: Gallery) -> pa.Buffer:
    """A second copy in memory, which `write_gallery` avoids."""
    write_gallery(sink := pa.BufferOutputStream(), gallery)
    return sink.getvalue()


def write_gallery(file: IO[bytes], gallery: Gallery) -> None:
    model = gallery.trace_model
    header = {
        "cameras": gallery.cameras,
        "references": [asdict(reference) for reference in gallery.references],
        "thresholds": asdict(gallery.thresholds),
        "trace_model": model and [_encode(model.projection), _encode(model.offset)],
        "entries": [
            [entry.group, entry.sensitivity, entry.caution, _encode(entry.leads), entry.sought]
            for entry in gallery.entries
        ],
    }
    write_fingerprints(file, [entry.fingerprint for entry in gallery.entries], header)


def unpack_gallery(data: pa.Buffer) -> Gallery:
    fingerprints, header = unpack_fingerprints(data)
    entries = [
        Entry(group, fingerprint, sensitivity, caution, _decode(leads), tuple(sought))
        for fingerprint, (group, sensitivity, caution, leads, sought) in zip(
            fingerprints, header["entries"], strict=True
        )
    ]
    model = header["trace_model"]
    return Gallery(
        tuple(header["cameras"]),
        entries,
        [Reference(**reference) for reference in header["references"]],
        Thresholds(**header["thresholds"]),
        TraceModel(*map(_decode, model)) if model else None,
    )


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, LookupError, TypeError, ValueError) as error:
        raise CgapError(f"the file of fingerprints is damaged: {error}") from error


def _unpacked(facts: dict[str, Any], column: pa.Array) -> Fingerprint:
    blobs, members = [memoryview(blob.as_buffer()) for blob in column], []
    for number, member in enumerate(facts["members"]):
        transform = _transform(*member.pop("transform"))
        residual, traces = blobs[2 * number], np.frombuffer(blobs[2 * number + 1], "<f2")
        members.append(
            Member(
                Residual.from_bytes(residual),
                traces=traces if len(traces) else None,
                transform=transform,
                **member,
            )
        )
    frame = Frame(*facts["frame"])
    views = tuple((Frame(*seen), _transform(*lying)) for seen, lying in facts["views"])
    fingerprint = Fingerprint(frame, tuple(members), facts["size"], facts["pooled"], views)
    if len(blobs) == 2 * len(members):
        return fingerprint
    packed, scales = (np.frombuffer(blob, np.uint8) for blob in blobs[-2:])
    rows = frame.shape[0]
    return fingerprint.knowing(
        Quantised(packed.reshape(rows, -1), scales.reshape(rows // BLOCK, -1))
    )


def _transform(rotation: int, scale: Any, shift: Any, *rest: Any) -> Transform:
    return Transform(rotation, tuple(scale), tuple(shift), *rest)


def _binary_array(blobs: Sequence[bytes]) -> pa.Array:
    # `pa.array` would import pandas, which takes longer than a small job.
    offsets = np.cumsum([0, *map(len, blobs)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(blobs))]
    return pa.Array.from_buffers(pa.large_binary(), len(blobs), buffers)


def _encode(array: np.ndarray) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def _decode(text: str) -> np.ndarray:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
