"""The photos in a request's body. They stay in memory, and a name is only a label."""

from typing import NamedTuple

from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from cgap_serve.settings import MOST_PHOTOS_PER_REQUEST

FIELD = "file"


class Upload(NamedTuple):
    name: str
    data: bytes


class InMemoryParser(MultiPartParser):
    spool_max_size = 0  # never roll over to a temporary file


async def read_uploads(request: Request, name: str = "", *, raw: bool = True) -> list[Upload]:
    """Each multipart `file`, or with `raw` the body itself, whatever type it claims to have."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        if not raw:
            raise HTTPException(422, "send the photos as multipart/form-data")
        return [Upload(name, b"".join([chunk async for chunk in request.stream() if chunk]))]
    parser = InMemoryParser(request.headers, request.stream(), max_files=MOST_PHOTOS_PER_REQUEST)
    try:
        form = await parser.parse()
    except (MultiPartException, FormParserError, UnicodeError) as error:
        raise HTTPException(400, f"bad multipart body: {error}") from error
    try:
        parts = form.getlist(FIELD)
        files = [part for part in parts if isinstance(part, UploadFile)]
        if not files or len(files) < len(parts):
            raise HTTPException(422, f"send each photo as a part `{FIELD}` that has a file name")
        return [Upload(name or file.filename or "", await file.read()) for file in files]
    finally:
        await form.close()
