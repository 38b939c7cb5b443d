"""What each method needs of a photo, as named arrays."""

import io
import json
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from cgap.errors import NotAssessable, Unreadable
from cgap.hbsa.settings import ALIGNMENT
from cgap.methods.features import multi_ds_features
from cgap.methods.prnu import intensity, noise_residual
from cgap.reading.decoding import read_window
from cgap.reading.window import SIDES
from cgap.residuals.photo import Photo, measure
from cgap.residuals.residual import Residual

Arrays = Mapping[str, np.ndarray]
Kind = Literal["residual", "reference-residual", "multi-ds", "prnu", "pixels"]
WHOLE_FRAME = 0


class Feature(NamedTuple):
    kind: Kind
    side: int = WHOLE_FRAME  # of the central crop

    def extract(self, data: bytes) -> Arrays:
        """Raises `Unreadable` or `NotAssessable`."""
        if self.kind in ("residual", "reference-residual"):
            return _flatten(measure(data, reference=self.kind == "reference-residual"))
        crop = whole_frame(data) if self.side == WHOLE_FRAME else _central_crop(data, self.side)
        if self.kind == "multi-ds":
            return {"features": multi_ds_features(crop)}
        if self.kind == "prnu":
            residual, luma = noise_residual(crop), intensity(crop)
            return {"residual": residual.astype(np.float16), "luma": luma.astype(np.float16)}
        return {"pixels": crop}


def as_photo(arrays: Arrays, path: str) -> Photo:
    """The measured photo that a `residual` feature holds."""
    fields = dict(arrays)
    facts = json.loads(str(fields.pop("facts")))
    residual = Residual.from_bytes(memoryview(fields.pop("residual").tobytes()))
    return Photo(**facts | fields | {"path": path, "residual": residual})


def whole_frame(data: bytes) -> np.ndarray:
    """(height, width, 3) uint8 RGB. Raises `Unreadable` or `NotAssessable`."""
    read_window(data, largest=128)  # applies the limits on format and size
    try:
        with Image.open(io.BytesIO(data)) as image:
            if image.mode.startswith(("I", "F")):
                raise NotAssessable("degradations and whole-frame PRNU need 8-bit photos")
            return np.asarray(image.convert("RGB"))
    except OSError as error:
        raise Unreadable(f"damaged or cut short: {error}") from error


def _flatten(photo: Photo) -> Arrays:
    if photo.residual is None:
        raise (Unreadable if photo.failure == "unreadable" else NotAssessable)(photo.reason)
    fields = vars(photo) | {"residual": np.frombuffer(photo.residual.to_bytes(), np.uint8)}
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    facts = {name: value for name, value in fields.items() if name not in arrays}
    return arrays | {"facts": np.array(json.dumps(facts))}


def _central_crop(data: bytes, side: int) -> np.ndarray:
    """On the 16 px grid, so that the colour filter and JPEG blocks have one phase in all crops."""
    enclosing = min(window for window in SIDES if window >= side)
    planes = read_window(data, mode="RGB", largest=enclosing, align=ALIGNMENT).planes
    if planes.shape[1] < side:
        raise NotAssessable(f"too small: a {side} px crop needs {enclosing} px a side")
    start = (enclosing - side) // 2 // ALIGNMENT * ALIGNMENT
    return np.moveaxis(planes, 0, -1)[start : start + side, start : start + side].copy()
