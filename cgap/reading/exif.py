"""What a photo's EXIF data says of its camera, its time and its zoom. It decides nothing."""

from datetime import datetime
from typing import NamedTuple

from PIL import ExifTags, Image

MOST_ZOOM = 10


class Exif(NamedTuple):
    model: str = ""
    time: str = ""  # DateTimeOriginal, as "YYYY-MM-DD HH:MM:SS"
    zoom: float = 1.0  # DigitalZoomRatio


def read_exif(source: Image.Image | bytes) -> Exif:
    """From an image, or from a block of EXIF data."""
    try:
        if isinstance(source, bytes):
            tags = Image.Exif()
            tags.load(source)
        else:
            tags = source.getexif()
        return Exif(model_name(tags.get(ExifTags.Base.Model, "")), _time(tags), _zoom(tags))
    except Exception:  # damaged metadata says nothing about the pixels
        return Exif()


def read_exif_model(source: Image.Image | bytes) -> str:
    return read_exif(source).model


def model_name(value: object) -> str:
    return "".join(filter(str.isprintable, str(value))).strip()[:64]


def _time(tags: Image.Exif) -> str:
    tag = ExifTags.Base.DateTimeOriginal
    try:
        # RAW files after TIFF/EP keep it in their first directory.
        text = tags.get_ifd(ExifTags.IFD.Exif).get(tag) or tags[tag]
        return datetime.strptime(text[:19].replace("-", ":"), "%Y:%m:%d %H:%M:%S").isoformat(" ")
    except Exception:  # an unset clock or a damaged directory must not cost the model
        return ""


def _zoom(tags: Image.Exif) -> float:
    try:
        zoom = float(tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DigitalZoomRatio])
    except Exception:
        return 1.0
    return zoom if 1 < zoom <= MOST_ZOOM else 1.0
