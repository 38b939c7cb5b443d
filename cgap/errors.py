"""The errors that users see without a traceback."""


class CgapError(Exception):
    """Bad input or an impossible request; the message names the cause."""


class Unreadable(CgapError):
    """The file is no photo, is damaged, or lies past a limit."""


class NotAssessable(CgapError):
    """The picture decodes, but holds no sensor noise to judge."""
