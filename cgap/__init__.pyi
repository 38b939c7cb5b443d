from .arrays import compare, decide, fingerprint, residual

__all__ = ["compare", "decide", "fingerprint", "residual"]
