"""The one error that users see without a traceback."""


class CgapError(Exception):
    """Bad input or an impossible request; the message names the cause."""
