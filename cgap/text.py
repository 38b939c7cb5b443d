"""Users' names and paths as text that can be written anywhere."""

import re

ESCAPE = r"\\x(5c|[89a-f][0-9a-f])"


def printable(text: str) -> str:
    """File names need not be valid UTF-8; such bytes are spelled out, as in `\\xe9`."""
    if text.isascii():
        return text
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def spelled(path: str) -> str:
    """Like `printable`, but no two paths get one spelling: what looks like an escape is escaped."""
    return printable(re.sub(ESCAPE, r"\\x5cx\1", path) if "\\" in path else path)


def unspelled(text: str) -> str:
    """The path that `spelled` gave this text for."""
    if "\\" not in text:
        return text
    return re.sub(ESCAPE, lambda x: bytes.fromhex(x[1]).decode(errors="surrogateescape"), text)


def for_terminal(text: str) -> str:
    """Also spells out control characters, with which a file name could rewrite the screen."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in printable(text))
