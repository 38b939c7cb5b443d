"""One fingerprint as an array or as a picture, for other programs and for the eye."""

import io
import posixpath

import numpy as np
from PIL import Image

# Standard deviations from mid-grey to black, and to white.
CONTRAST = 3


def is_plane(location: str) -> bool:
    return _suffix(location) in (".npy", ".png")


def encode_plane(values: np.ndarray, location: str) -> bytes:
    """With unit power wherever it is not blank."""
    values = (values / np.sqrt(np.square(values[values != 0]).mean())).astype(np.float32)
    stored = io.BytesIO()
    if _suffix(location) == ".npy":
        np.save(stored, values)
    else:
        grey = np.clip(128 + 127 * values / CONTRAST, 0, 255).round()
        Image.fromarray(grey.astype(np.uint8)).save(stored, "PNG")
    return stored.getvalue()


def _suffix(location: str) -> str:
    return posixpath.splitext(location)[1].lower()
