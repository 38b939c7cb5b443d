"""Users' names and paths as text that can be written anywhere."""


def printable(text: str) -> str:
    """File names need not be valid UTF-8; such bytes are spelled out, as in `\\xe9`."""
    if text.isascii():
        return text
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def for_terminal(text: str) -> str:
    """Also spells out control characters, with which a file name could rewrite the screen."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in printable(text))
