"""Fingerprints and catalogues as Arrow files, which open without copying or unpickling."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from cgap.errors import CgapError
from cgap.grouping.fingerprint import Fingerprint, Member
from cgap.grouping.thresholds import Thresholds
from cgap.residuals.cells import TURNS
from cgap.residuals.code import Code
from cgap.verdicts.catalogue import Catalogue, Entry, Reference
from cgap.verdicts.trace_model import TraceModel

MEMBER_FIELDS = [field.name for field in fields(Member) if field.name not in ("code", "traces")]
SCHEMA = pa.schema([("blob", pa.large_binary())])


def pack_fingerprints(fingerprints: Sequence[Fingerprint], header: Any = None) -> pa.Buffer:
    """One record batch a fingerprint: its sign bits, then each member's code and traces."""
    layout = [
        {
            "size": fingerprint.size,
            "pooled": fingerprint.pooled,
            "members": [{n: getattr(m, n) for n in MEMBER_FIELDS} for m in fingerprint.members],
        }
        for fingerprint in fingerprints
    ]
    sink = pa.BufferOutputStream()
    schema = SCHEMA.with_metadata({"layout": json.dumps(layout), "header": json.dumps(header)})
    with pa.ipc.new_file(sink, schema) as writer:
        for fingerprint in fingerprints:
            blobs = [fingerprint.signs.tobytes()]
            for member in fingerprint.members:
                blobs += [member.code.to_bytes(), member.traces.tobytes()]
            fingerprint.release()
            writer.write_batch(pa.record_batch([_binary_array(blobs)], schema=schema))
    return sink.getvalue()


def unpack_fingerprints(data: pa.Buffer) -> tuple[list[Fingerprint], Any]:
    try:
        reader = pa.ipc.open_file(data)
        metadata = reader.schema.metadata
        fingerprints = []
        for number, facts in enumerate(json.loads(metadata[b"layout"])):
            blobs = (memoryview(blob.as_buffer()) for blob in reader.get_batch(number).column(0))
            signs = np.frombuffer(next(blobs), np.uint8).reshape(-1, TURNS, 32)
            members = []
            for member in facts.pop("members"):
                code, traces = islice(blobs, 2)
                members.append(
                    Member(
                        code=Code.from_bytes(code), traces=np.frombuffer(traces, "<f2"), **member
                    )
                )
            fingerprints.append(Fingerprint(tuple(members), **facts).knowing_signs(signs))
        return fingerprints, json.loads(metadata[b"header"])
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise CgapError(f"the file of fingerprints is damaged: {error}") from error


def pack_catalogue(catalogue: Catalogue) -> pa.Buffer:
    model = catalogue.trace_model
    header = {
        "cameras": catalogue.cameras,
        "references": [asdict(reference) for reference in catalogue.references],
        "thresholds": asdict(catalogue.thresholds),
        "trace_model": model and [_encode(model.projection), _encode(model.offset)],
        "entries": [
            [entry.group, entry.sensitivity, entry.echo, _encode(entry.leads)]
            for entry in catalogue.entries
        ],
    }
    return pack_fingerprints([entry.fingerprint for entry in catalogue.entries], header)


def unpack_catalogue(data: pa.Buffer) -> Catalogue:
    fingerprints, header = unpack_fingerprints(data)
    entries = [
        Entry(group, fingerprint, sensitivity, echo, _decode(leads))
        for fingerprint, (group, sensitivity, echo, leads) in zip(
            fingerprints, header["entries"], strict=True
        )
    ]
    model = header["trace_model"]
    return Catalogue(
        tuple(header["cameras"]),
        entries,
        [Reference(**reference) for reference in header["references"]],
        Thresholds(**header["thresholds"]),
        TraceModel(*map(_decode, model)) if model else None,
    )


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
