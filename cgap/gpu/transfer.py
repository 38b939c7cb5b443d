"""Bring results back from the device."""

import numpy as np
import torch
from torch import Tensor


def to_host(tensor: Tensor) -> np.ndarray:
    """A contiguous copy. It is in pinned memory, which is scarce, so do not keep it for long."""
    host = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=tensor.is_cuda)
    return host.copy_(tensor).numpy()
