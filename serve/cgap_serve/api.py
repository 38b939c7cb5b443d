"""The routes."""

from importlib.metadata import version
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse

from cgap_serve import door, schemas, settings
from cgap_serve.dispatch import Dispatcher
from cgap_serve.metrics import Metrics
from cgap_serve.responses import HEADERS, json_response, refusal_response
from cgap_serve.snapshot import Json
from cgap_serve.uploads import Upload, read_uploads

PAGE = files("cgap_serve") / "page"
SCRIPTS = ("page", "cards", "calls", "files")
ASSETS = {
    "/": (PAGE / "index.html", "text/html"),
    **{f"/page/{name}.js": (PAGE / f"{name}.js", "text/javascript") for name in SCRIPTS},
    "/page/page.css": (PAGE / "page.css", "text/css"),
    "/page/report.css": (files("cgap.report") / "templates" / "style.css", "text/css"),
}
BUSY = schemas.refusals({503: "Overloaded, or a replica is starting. See `Retry-After`."})
BARRED = schemas.refusals(
    {401: "The token is missing or wrong.", 403: "Another site, or another host without a token."}
)
BAD_UPLOAD = schemas.refusals(
    {
        400: "The multipart body is damaged or has too many files.",
        408: "The upload took too long.",
        413: "The body is too large, or holds too many files.",
        422: "No photo was sent. For a file that cannot be read, its finding's fields follow.",
    }
)

Name = Annotated[str, Query(description="Returned as `path`.")]


def create_api(dispatcher: Dispatcher) -> FastAPI:
    metrics = Metrics(lambda: dispatcher.photos_under_way)
    api = FastAPI(
        title="cgap",
        summary="Which camera took this photo?",
        version=version("cgap"),
        # FastAPI's own pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        middleware=[*door.middleware(), Middleware(metrics.timing)],
        exception_handlers={HTTPException: _refuse},
    )
    api.include_router(_guarded_routes(dispatcher, metrics))

    @api.get("/healthz", response_model=schemas.Health, responses=BUSY)
    async def health() -> Response:
        """Whether a warm scorer answers."""
        await dispatcher.describe()
        return json_response({"status": "ok"})

    assets = {path: (file.read_bytes(), kind) for path, (file, kind) in ASSETS.items()}

    async def asset(request: Request) -> Response:
        content, kind = assets[request.scope["route"].path]
        return Response(content, headers=HEADERS, media_type=kind)

    for path in assets:
        api.add_api_route(path, asset, include_in_schema=False)
    return api


async def _refuse(_request: Request, refusal: HTTPException) -> Response:
    return refusal_response(refusal)


async def _only_upload(request: Request, name: str) -> Upload:
    upload, *others = await read_uploads(request, name)
    if others:
        raise HTTPException(422, "send several photos to /v1/identify/batch")
    return upload


def _guarded_routes(dispatcher: Dispatcher, metrics: Metrics) -> APIRouter:
    # The door checks the token; this only tells the OpenAPI description of it.
    security = [Depends(HTTPBearer(auto_error=False))] if settings.bearer_token() else []
    routes = APIRouter(dependencies=security, responses=BARRED)

    def counted(answers: list[Json]) -> list[Json]:
        for answer in answers:
            metrics.verdicts.labels(answer["verdict"]).inc()
        return answers

    @routes.post(
        "/v1/identify",
        response_model=schemas.Answer,
        responses=BAD_UPLOAD | BUSY,
        openapi_extra=schemas.ONE_PHOTO,
    )
    async def identify(request: Request, name: Name = "") -> Response:
        """Judge one photo, sent as the body or as multipart `file`."""
        (answer,) = counted(await dispatcher.identify([await _only_upload(request, name)]))
        if answer["verdict"] == "unreadable":
            return json_response({"detail": answer["reason"]} | answer, 422)
        return json_response(answer)

    @routes.post(
        "/v1/identify/batch",
        response_model=schemas.Answers,
        responses=BAD_UPLOAD | BUSY,
        openapi_extra=schemas.SEVERAL_PHOTOS,
    )
    async def identify_batch(request: Request) -> Response:
        """Judge each multipart `file`, in order. A bad file gets the verdict `unreadable`."""
        uploads = await read_uploads(request, raw=False)
        return json_response({"results": counted(await dispatcher.identify(uploads))})

    @routes.post(
        "/v1/identify/contents",
        response_model=schemas.Answers,
        responses=BAD_UPLOAD | BUSY,
        openapi_extra=schemas.ONE_PHOTO,
    )
    async def identify_contents(request: Request, name: Name = "") -> Response:
        """Judge each picture in one file of any kind, such as an archive or a document."""
        upload = await _only_upload(request, name)
        if not upload.data:
            raise HTTPException(422, "the file is empty")
        return json_response({"results": counted(await dispatcher.identify_contents(upload))})

    @routes.get("/v1/cameras", response_model=schemas.Cameras, responses=BUSY)
    async def cameras() -> Response:
        """The case's known cameras."""
        return json_response(await dispatcher.describe())

    @routes.get("/metrics", response_class=PlainTextResponse)
    async def prometheus_metrics(request: Request) -> Response:
        text = metrics.render(request.scope[door.REFUSALS])
        return Response(text, headers=HEADERS, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return routes
