"""How every Numba kernel here is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar, cast

import numba

from cgap.private_folder import private_folder

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def compiled(**options: bool | str) -> Callable[[Callable[..., Any]], Any]:
    """Numba's `njit`, freeing the GIL so that threads scale, and cached wherever that can be."""
    njit = partial(numba.njit, nogil=True, **options)

    def compile_(function: Callable[..., Any]) -> Any:
        with suppress(RuntimeError):  # neither the installation nor the home can be written
            return njit(cache=True)(function)
        with suppress(RuntimeError, OSError):
            numba.config.CACHE_DIR = str(private_folder("kernels"))  # type: ignore[attr-defined]
            return njit(cache=True)(function)
        return njit()(function)

    return compile_


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Vectorised, at the cost of exact floating-point rules."""
    return compiled(fastmath=True, error_model="numpy")(function)


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A piece of a kernel, copied into it. Numba's cache mixes up kernels made by closures."""
    return cast(Callable[Arguments, Result], numba.njit(inline="always")(function))
