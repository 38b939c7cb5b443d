"""The shapes in the OpenAPI description. An answer's fields follow those of `Finding`."""

from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, Field, create_model

from cgap.report import wording
from cgap.verdicts import findings
from cgap_serve.settings import MOST_PHOTOS_PER_REQUEST
from cgap_serve.uploads import FIELD


class Stamp(BaseModel):
    case: str = Field(description="The name of the case's folder.")
    case_number: str | None
    case_version: str = Field(description="Changes whenever the case's manifest does.")
    model_version: str | None = Field(description="The trained network, if the case has one.")
    threshold: float = Field(description="The PCE that a match needs, among other tests.")


class Camera(BaseModel):
    camera: str
    searched: bool = Field(description="False if it has no usable, undisputed reference.")
    references: int


class Cameras(Stamp):
    cameras: list[Camera]


class Health(BaseModel):
    status: Literal["ok"]


class Refusal(BaseModel):
    detail: str = Field(description="The cause.")


def _model_of(record: type, base: type[BaseModel] = BaseModel, **changed: Any) -> Any:
    fields: dict[str, Any] = {k: (v, ...) for k, v in (get_type_hints(record) | changed).items()}
    return create_model(record.__name__, __base__=base, **fields)


Candidate = _model_of(findings.Candidate)
Answer = _model_of(
    findings.Finding,
    Stamp,
    threshold=float,
    unknown_group=str,
    words=_model_of(wording.Words),
    verdict=Literal[findings.VERDICTS],
    candidates=list[Candidate],  # type: ignore[valid-type]
)
Answers = create_model("Findings", results=(list[Answer], ...))  # type: ignore[valid-type]


def refusals(causes: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refusal, "description": cause} for status, cause in causes.items()}


def _request_body(part: dict[str, Any], raw_types: tuple[str, ...]) -> dict[str, Any]:
    form = {"type": "object", "required": [FIELD], "properties": {FIELD: part}}
    content = {"multipart/form-data": form} | dict.fromkeys(raw_types, part)
    described = {kind: {"schema": schema} for kind, schema in content.items()}
    return {"requestBody": {"required": True, "content": described}}


FILE = {"type": "string", "format": "binary"}
ONE_PHOTO = _request_body(FILE, ("application/octet-stream",))
SEVERAL_PHOTOS = _request_body(
    {"type": "array", "items": FILE, "minItems": 1, "maxItems": MOST_PHOTOS_PER_REQUEST}, ()
)
