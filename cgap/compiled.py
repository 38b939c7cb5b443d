"""How every Numba kernel here is compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile once per installation, vectorised, and free the GIL so that threads scale."""
    compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function)
    return cast(Callable[Arguments, Result], compiled)


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A piece of a kernel, copied into it. Numba's cache mixes up kernels made by closures."""
    return cast(Callable[Arguments, Result], numba.njit(inline="always")(function))
