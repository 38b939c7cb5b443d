"""Small cases built in memory, and the edits that photos meet in everyday use."""

from collections import defaultdict

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cgap.pipeline import triage_photos
from cgap.residuals.photo import measure
from simulated import picture, saved


def truth(path):
    return path.partition("/")[0]


def assert_safe(findings):
    """No false match and no mixed group. Known cameras are named as `truth` names them."""
    assert [f for f in findings if f.verdict == "match" and f.camera != truth(f.path)] == []
    groups = defaultdict(set)
    for finding in findings:
        groups[finding.group].add(truth(finding.path))
    assert all(len(cameras) == 1 for group, cameras in groups.items() if group)


def matched_share(findings, cameras):
    return np.mean([f.verdict == "match" for f in findings if truth(f.path) in cameras])


def edited_case(edit, *, references_too=True, quality=95, first_model=0):
    """Four cameras with 6 pool photos each, of which two are known from 3 references."""

    def make(model, scene, reference):
        image = picture(model, scene)
        image = edit(image) if references_too or not reference else image
        return measure(saved(image, quality=quality), f"{model}.0/{scene}", reference=reference)

    models = range(first_model, first_model + 4)
    known = [(f"{m}.0", make(m, 100 * m + n, True)) for m in models[:2] for n in range(3)]
    pool = [make(m, 100 * m + 50 + n, False) for m in models for n in range(6)]
    return triage_photos(pool, known)[0]


def text(size, alpha, rows, *, colour=255, words="Property of Example Studio 2027"):
    def edit(image):
        draw, font = ImageDraw.Draw(image, "RGBA"), ImageFont.load_default(size)
        for number, row in enumerate(rows):
            shifted = words[number * 5 % len(words) :] + " " + words
            draw.text((-10, row), shifted, (*[colour] * 3, alpha), font)
        return image

    return edit


def logo(image):
    draw = ImageDraw.Draw(image, "RGBA")
    for radius in range(30, 130, 18):
        draw.circle((330, 200), radius, outline=(255, 255, 255, 40), width=3)
    return image


def app_bars(image):
    image.paste((245, 245, 250), (0, 0, 512, 70))
    image.paste((20, 20, 20), (0, 440, 512, 512))
    return text(24, 255, [20, 460], colour=120)(image)


def dither(rows, columns, *, amplitude=1.5, skew=0):
    """A repeated tile of noise; `skew` shifts each row of tiles, as in brickwork."""

    def edit(image):
        tile = np.random.default_rng(7).uniform(-amplitude, amplitude, (rows, columns))
        y, x = np.indices(image.size[::-1])
        pattern = tile[y % rows, (x + y // rows * skew) % columns, None]
        return Image.fromarray((np.asarray(image) + pattern).round().clip(0, 255).astype(np.uint8))

    return edit
