"""How a GPU that cannot be used is reported."""

from collections.abc import Iterator
from contextlib import contextmanager

from cgap.errors import CgapError


def unusable(library: str, cause: object) -> CgapError:
    return CgapError(
        f"{library} cannot use the GPU: {' '.join(str(cause).split())}. "
        "To run on the CPU instead, set CUDA_VISIBLE_DEVICES= (to nothing)"
    )


@contextmanager
def reporting(library: str) -> Iterator[None]:
    try:
        yield
    # A PyTorch built without CUDA raises AssertionError.
    except (RuntimeError, AssertionError, ImportError, OSError) as error:
        raise unusable(library, error) from error
