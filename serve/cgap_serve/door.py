"""The door: it refuses a request before its body costs memory.

The gateway always has one. Ray's proxy reads bodies without limit while they wait for the
gateway, so it gets one too, through `PROXY_ENVIRONMENT`.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cgap_serve import settings
from cgap_serve.access import check_access
from cgap_serve.responses import refusal_response, unavailable

PROXY_ENVIRONMENT = {"RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": f"{__name__}.middleware"}
# Where in a request's scope the doors report their refusals, by status, for the metrics.
REFUSALS = "cgap.refusals"
LARGEST_UPLOADS_HELD = 4


def middleware() -> list[Middleware]:
    return [Middleware(Door)]


class Door:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.token = settings.bearer_token()
        self.most_bytes = settings.most_upload_bytes()
        self.uploads = self.held_bytes = 0
        self.refusals: Counter[int] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            try:
                check_access(scope, self.token)
                scope[REFUSALS] = self.refusals + scope.get(REFUSALS, Counter())
                with suppress(ClientDisconnect):
                    async with self._body(Request(scope, receive)) as body:
                        await self._forward(scope, body, receive, send)
            except HTTPException as refusal:
                self.refusals[refusal.status_code] += 1
                await refusal_response(refusal)(scope, receive, send)

    @asynccontextmanager
    async def _body(self, request: Request) -> AsyncIterator[bytes]:
        """The whole body, which counts against the limits until the block ends."""
        if request.method != "POST":
            yield b""
            return
        self._check_size(int(request.headers.get("content-length", 0)))
        if self.uploads >= settings.MOST_UPLOADS:
            raise unavailable("too many uploads are under way")
        chunks, size = [], 0
        self.uploads += 1
        try:
            try:
                async with asyncio.timeout(settings.SECONDS_TO_UPLOAD):
                    async for chunk in request.stream():
                        chunks.append(chunk)
                        size += len(chunk)
                        self.held_bytes += len(chunk)
                        self._check_size(size)
                        if self.held_bytes > LARGEST_UPLOADS_HELD * self.most_bytes:
                            raise unavailable("too many large uploads are under way")
            except TimeoutError:
                limit = settings.SECONDS_TO_UPLOAD
                raise HTTPException(408, f"the upload took more than {limit} seconds") from None
            body = b"".join(filter(None, chunks))  # a lone chunk is not copied
            chunks.clear()
            yield body
        finally:
            self.uploads -= 1
            self.held_bytes -= size

    def _check_size(self, size: int) -> None:
        if size > self.most_bytes:
            raise HTTPException(413, f"too large: the limit is {self.most_bytes:,} bytes a request")

    async def _forward(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """In one message, since each message from the proxy to the gateway is a remote call."""
        waiting: list[Message] = [{"type": "http.request", "body": body}]
        answered = False

        async def replay() -> Message:
            if waiting:
                return waiting.pop()
            while (message := await receive())["type"] != "http.disconnect":
                pass  # the body of a request that should have none
            return message

        async def answer(message: Message) -> None:
            nonlocal answered
            answered = True
            await send(message)

        await self.app(scope, replay, answer)
        if not answered:
            raise unavailable("the gateway stopped before it answered")
