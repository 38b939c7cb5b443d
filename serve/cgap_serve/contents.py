"""The pictures inside one uploaded archive, document or message."""

from contextlib import closing
from itertools import islice

from cgap.residuals.photo import Photo
from cgap_jobs.storage.archives import expand_bytes
from cgap_jobs.triaging.pool import measure_pictures
from cgap_serve import settings


class TooMuch(Exception):
    """The file holds more than one request may."""


def measure_contents(data: bytes, name: str) -> list[tuple[Photo, bytes]]:
    """Each picture with its own bytes. Raises `TooMuch` before any is decoded."""
    most_files = settings.MOST_PHOTOS_PER_REQUEST
    most_bytes = settings.MOST_UNPACKED * settings.most_upload_bytes()
    with closing(expand_bytes(data, name)) as entries:  # type: ignore[type-var]
        sizes = [file.size for file, _ in islice(entries, most_files + 1)]
    if len(sizes) > most_files or sum(sizes) > most_bytes:
        raise TooMuch(
            f"it holds more than {most_files} files or {most_bytes:,} bytes; "
            "unpack it and send the folder, or give it to `cgap triage`"
        )
    return list(measure_pictures(data, name))
