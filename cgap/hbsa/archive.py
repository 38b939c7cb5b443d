"""Tensors and a JSON description as checksummed safetensors bytes. Nothing here unpickles."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from cgap.errors import CgapError

_FORMAT = 1
_HEADER_LENGTH_BYTES = 8


def pack(kind: str, tensors: Mapping[str, Tensor], description: Mapping[str, Any]) -> bytes:
    """Serialise; equal contents give equal bytes."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    record = {"kind": kind, "format": _FORMAT, "description": description}
    record["sha256"] = _checksum(plain, description)
    # One entry, because safetensors writes several in a random order.
    return safetensors.torch.save(plain, {"cgap": json.dumps(record, sort_keys=True)})


@contextmanager
def unpack(kind: str, data: bytes) -> Iterator[tuple[dict[str, Tensor], dict[str, Any]]]:
    """Give the tensors and the description. Contents that do not fit their use count as damage."""
    try:
        tensors = safetensors.torch.load(data)
        # safetensors reads metadata from files only.
        header_length = int.from_bytes(data[:_HEADER_LENGTH_BYTES], "little")
        header = json.loads(data[_HEADER_LENGTH_BYTES : _HEADER_LENGTH_BYTES + header_length])
        record = json.loads(header["__metadata__"]["cgap"])
        if (record["kind"], record["format"]) != (kind, _FORMAT):
            raise CgapError(
                f"expected a {kind} of format {_FORMAT}, "
                f"but found a {record['kind']} of format {record['format']}"
            )
        if record["sha256"] != _checksum(tensors, record["description"]):
            raise ValueError("its checksum does not match")
        yield tensors, record["description"]
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise CgapError(f"the {kind} is damaged or was not written by cgap: {error}") from error


def _checksum(tensors: Mapping[str, Tensor], description: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
