"""Degrade a whole photo before any method sees it."""

import hashlib
import io

from PIL import Image
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from cgap.evaluation.features import whole_frame
from cgap.evaluation.options import Options
from cgap.methods.degradations import add_gaussian_noise, compress_jpeg, gaussian_blur


class Degradation(Options):
    """Blur radius, noise variance and JPEG quality, applied in that order."""

    blur: NonNegativeInt = 0
    noise: NonNegativeFloat = 0.0
    jpeg: int | None = Field(default=None, ge=1, le=100)

    def apply(self, data: bytes) -> bytes:
        """A file's bytes, degraded and stored without further loss."""
        if not self.changed():
            return data
        # The full frame, so that a second JPEG grid falls on the first as it does in practice.
        photo = whole_frame(data)
        if self.blur:
            photo = gaussian_blur(photo, radius=self.blur)
        if self.noise:
            seed = int.from_bytes(hashlib.sha256(data).digest())
            photo = add_gaussian_noise(photo, variance=self.noise, seed=seed)
        if self.jpeg:
            photo = compress_jpeg(photo, quality=self.jpeg)
        stored = io.BytesIO()
        Image.fromarray(photo).save(stored, "BMP")
        return stored.getvalue()
