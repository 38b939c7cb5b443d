"""A small picture that travels inside the report."""

import base64
import io

from PIL import Image, ImageOps

from cgap.reading.decoding import read_luma

SIDE = 192


def thumbnail(data: bytes) -> str:
    """A `data:` address. Raises `Unreadable` or `NotAssessable`."""
    try:
        with Image.open(io.BytesIO(data), formats=("JPEG", "HEIF", "PNG", "WEBP")) as opened:
            if opened.mode.startswith(("I", "F")):
                raise ValueError("Pillow would clip it to white")
            opened.thumbnail((SIDE, SIDE))
            image = ImageOps.exif_transpose(opened).convert("RGB")
    except Exception:  # in grey, the product's own reader takes more formats and more damage
        image = Image.fromarray(read_luma(data))
        image.thumbnail((SIDE, SIDE))
    image.save(stored := io.BytesIO(), "JPEG", comment=b"")
    return f"data:image/jpeg;base64,{base64.b64encode(stored.getvalue()).decode()}"
