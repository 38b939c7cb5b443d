"""The `cgap` command, and the same jobs as functions."""

import lazy_loader

# `__init__.pyi` lists the names. Each loads on first use, so that `cgap --help` starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
