"""The template environment of every page. It escapes all text."""

from functools import cache

import jinja2
from markupsafe import Markup

from cgap.report.wording import SCALE, score_text, time_text
from cgap.text import printable


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cgap.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_writable,
    )
    environment.filters.update(
        number="{:,}".format,
        counted=_counted,
        score=score_text,
        time=time_text,
        css_string=_css_string,
    )
    environment.globals["scale"] = SCALE
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _writable(value: object) -> object:
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return printable(str(value)) if is_plain_text else value


def _counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def _css_string(text: str) -> Markup:
    """HTML's escapes mean nothing inside a style element, so it takes those of CSS."""
    escaped = (c if c.isascii() and c.isalnum() else f"\\{ord(c):x} " for c in printable(text))
    return Markup(f'"{"".join(escaped)}"')
