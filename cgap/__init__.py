"""Source camera identification: arrays in, arrays out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cgap.arrays import compare, decide, fingerprint, residual

__all__ = ["compare", "decide", "fingerprint", "residual"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `cgap --help` imports none of the science.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cgap import arrays

    return getattr(arrays, name)
