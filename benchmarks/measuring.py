"""The photos of a folder with a manifest.csv, measured once and kept on disk if asked."""

import csv
import hashlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from cgap.defaults import FILTER_VERSION
from cgap.reading.decoding import read_picture
from cgap.residuals.photo import Photo, measure
from cgap_jobs.case.measured import pack_photo, unpack_photo


class Row(NamedTuple):
    file: Path
    camera: str
    family: str  # cameras that may share more than chance
    scene: str


class Edit(NamedTuple):
    """Without a quality, the result is saved losslessly."""

    quality: int | None = None
    long_side: int | None = None
    centre: int | None = None

    def applied(self, data: bytes) -> bytes:
        try:
            image = Image.open(io.BytesIO(data)).convert("RGB")
        except UnidentifiedImageError:  # HEIC
            image = Image.fromarray(np.ascontiguousarray(read_picture(data).luma)).convert("RGB")
        if self.centre:
            left, top = ((length - self.centre) // 2 for length in image.size)
            image = image.crop((left, top, left + self.centre, top + self.centre))
        if self.long_side:
            width, height = (round(n * self.long_side / max(image.size)) for n in image.size)
            image = image.resize((width, height), Image.Resampling.LANCZOS)
        image.save(buffer := io.BytesIO(), "JPEG" if self.quality else "BMP", quality=self.quality)
        return buffer.getvalue()


def manifest(folder: Path) -> list[Row]:
    with (folder / "manifest.csv").open(encoding="utf-8-sig") as file:
        return [
            Row(
                folder / row["file"],
                row["camera"],
                row.get("family") or row.get("model") or row["camera"],
                row.get("scene", ""),
            )
            for row in csv.DictReader(file)
        ]


def measured(
    file: Path, cache: Path | None, edit: Edit | None = None, reference: bool = False
) -> Photo:
    data = file.read_bytes()
    key = hashlib.sha256(data + repr((edit, reference)).encode()).hexdigest()
    stored = cache and cache / f"filter-{FILTER_VERSION}" / key
    if stored and stored.exists():
        sha256, _, packed = stored.read_bytes().partition(b" ")
        return unpack_photo(packed, str(file), sha256.decode())
    photo = measure(edit.applied(data) if edit else data, str(file), reference=reference)
    if stored:
        stored.parent.mkdir(parents=True, exist_ok=True)
        partial = stored.with_suffix(".partial")
        partial.write_bytes(photo.sha256.encode() + b" " + pack_photo(photo))
        partial.replace(stored)
    return photo
