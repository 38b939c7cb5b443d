"""Who may call the endpoint."""

import ipaddress
import re
import secrets

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from cgap_serve.settings import TOKEN_VARIABLE

# These say nothing about the case. Ray's proxy answers /-/healthz itself.
OPEN_PATHS = re.compile(r"/|/page/[a-z.]+|/healthz|/-/healthz|/openapi\.json")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def check_access(scope: Scope, token: str) -> None:
    """Raises `HTTPException`. It goes by the request, so it holds whatever address is bound."""
    if scope["method"] == "GET" and OPEN_PATHS.fullmatch(scope["path"]):
        return
    headers = Headers(scope=scope)
    if _from_another_site(headers):
        raise HTTPException(403, "pages of other sites may not call this endpoint")
    if token:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(given.strip().encode("latin-1"), token.encode())
        if scheme.lower() != "bearer" or not is_right:
            raise HTTPException(401, "missing or wrong token", {"WWW-Authenticate": "Bearer"})
        return
    # The name counts too: another site can point its own name at 127.0.0.1.
    name = re.sub(r":\d+$", "", headers.get("host", "")).strip("[]")
    client, _ = scope.get("client") or ("", 0)
    if not (is_loopback(client) and is_loopback(name)):
        raise HTTPException(403, f"only loopback is served, as the server has no {TOKEN_VARIABLE}")


def _from_another_site(headers: Headers) -> bool:
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
