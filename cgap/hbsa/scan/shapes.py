"""Kernels check no bounds, so a wrong shape would corrupt memory."""

from torch import Tensor


def check_shapes(*operands: Tensor) -> None:
    batch, length, channels = operands[0].shape
    states = len(operands[2])
    by_channel, by_state = (batch, length, channels), (batch, length, states)
    expected = [by_channel, by_channel, (states, channels), by_state, by_state, (channels,)]
    found = [tuple(operand.shape) for operand in operands]
    if found != expected:
        raise ValueError(f"the scan needs tensors of shapes {expected}, not {found}")
