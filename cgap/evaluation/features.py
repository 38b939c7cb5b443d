"""What each method needs of a photo, as named arrays."""

import json
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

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


class Feature(NamedTuple):
    kind: Kind
    side: int = 0  # of the central crop; the default method takes the whole frame

    def extract(self, data: bytes) -> Arrays:
        """Raises `Unreadable` or `NotAssessable`."""
        if self.kind in ("residual", "reference-residual"):
            return _flatten(measure(data, reference=self.kind == "reference-residual"))
        crop = _central_crop(data, self.side)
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
