"""How a GPU that cannot be used is reported."""

from collections.abc import Iterator
from contextlib import contextmanager

from cgap.errors import CgapError

# Those of CUDA 13, for which PyTorch's default wheels are built.
LEAST_GPU = "an NVIDIA card of compute capability 7.5 (Turing) and driver 580"


class UnusableGpu(CgapError):
    @property
    def fault(self) -> str:
        return self.args[0]

    def __str__(self) -> str:
        return f"{self.fault}. To run on the CPU instead, set CUDA_VISIBLE_DEVICES= (to nothing)"


def unusable(library: str, cause: object) -> UnusableGpu:
    return UnusableGpu(f"{library} cannot use the GPU: {' '.join(str(cause).split()).rstrip('.')}")


def fallback_notice(fault: str) -> str:
    return f"cgap: {fault}. The CPU does its work. The GPU path needs at least {LEAST_GPU}."


@contextmanager
def reporting(library: str) -> Iterator[None]:
    try:
        yield
    # A PyTorch built without CUDA raises AssertionError.
    except (RuntimeError, AssertionError, ImportError, OSError) as error:
        raise unusable(library, error) from error
