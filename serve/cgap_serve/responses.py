"""Answers and refusals as HTTP responses."""

import json
from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.responses import Response

from cgap_serve.settings import SECONDS_TO_RETRY

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    # Escaped to ASCII, since a client's file name need not be encodable.
    return Response(json.dumps(value), status, {**HEADERS, **(headers or {})}, "application/json")


def refusal_response(refusal: HTTPException) -> Response:
    return json_response({"detail": refusal.detail}, refusal.status_code, refusal.headers)


def unavailable(cause: str) -> HTTPException:
    return HTTPException(503, f"{cause}; try again", {"Retry-After": str(SECONDS_TO_RETRY)})
