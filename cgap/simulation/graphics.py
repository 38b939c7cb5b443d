"""Pictures that no sensor made."""

import io
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def document(seed: int, *, paper: int = 255, type_size: int = 16) -> Image.Image:
    """A page of text."""
    rng = np.random.default_rng([seed, 7])
    page = Image.new("RGB", (720, 960), (paper,) * 3)
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(type_size)
    draw.text((200, 240), "Example Limited - Statement", "black", font)
    for top in range(280, 920, type_size + 5):
        draw.text(
            (40, top), "".join(rng.choice([*string.ascii_lowercase, *" " * 5], 110)), "black", font
        )
    return page


def screenshot(seed: int) -> bytes:
    """A chat window, as PNG."""
    rng = np.random.default_rng([seed, 8])
    screen = document(seed, paper=236)
    draw = ImageDraw.Draw(screen)
    for top in range(0, 960, 120):
        left = int(rng.integers(20, 300))
        draw.rounded_rectangle((left, top, left + 400, top + 70), 16, (70, 130, 220))
    buffer = io.BytesIO()
    screen.save(buffer, "PNG")
    return buffer.getvalue()
