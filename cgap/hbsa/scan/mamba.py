"""The scan on mamba-ssm's CUDA kernel."""

from collections.abc import Callable
from functools import cache

from torch import Tensor


@cache
def mamba_kernel() -> Callable[..., Tensor] | None:
    """mamba-ssm's scan, or None where it is not installed."""
    try:
        # mamba-ssm can be built without this extension, and then fails only when called.
        import selective_scan_cuda  # noqa: F401
        from mamba_ssm.ops.selective_scan_interface import selective_scan_fn
    except ImportError:
        return None
    return selective_scan_fn


def mamba_scan(
    inputs: Tensor,
    delta: Tensor,
    rates: Tensor,
    write: Tensor,
    read: Tensor,
    skip: Tensor,
    *,
    reverse: bool = False,
) -> Tensor:
    """`selective_scan` through a kernel that wants length innermost and only runs forwards."""
    kernel = mamba_kernel()
    assert kernel is not None

    def length_innermost(sequence: Tensor) -> Tensor:
        ordered = sequence.flip(1) if reverse else sequence
        return ordered.to(inputs.dtype).mT.contiguous()

    outputs = kernel(
        length_innermost(inputs),
        length_innermost(delta),
        rates.float().T.contiguous(),
        length_innermost(write),
        length_innermost(read),
        skip.float(),
    ).mT
    return (outputs.flip(1) if reverse else outputs).contiguous()
