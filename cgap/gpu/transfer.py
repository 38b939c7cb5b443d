"""Copy to and from the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def to_host(tensor: Tensor, *, wait: bool = True) -> np.ndarray:
    """A contiguous copy. It is in pinned memory, which is scarce, so do not keep it for long.

    Without `wait`, it holds its values only once a later call has waited.
    """
    host = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=tensor.is_cuda)
    return host.copy_(tensor, non_blocking=not wait).numpy()


def wait_for(device: torch.device | str) -> None:
    if torch.device(device).type == "cuda":
        torch.cuda.synchronize(device)


def stack_on_device(arrays: Sequence[np.ndarray], device: str) -> Tensor:
    """For uint8 arrays. Through pinned memory, the copy need not be waited for."""
    pinned = torch.device(device).type == "cuda"
    host = torch.empty(len(arrays), *arrays[0].shape, dtype=torch.uint8, pin_memory=pinned)
    np.stack(arrays, out=host.numpy())
    return host.to(device, non_blocking=True)
