import io

import numpy as np
import pytest
from PIL import Image

from cgap.grouping.comparison import compare
from cgap.grouping.fingerprint import Fingerprint
from cgap.reading.decoding import read_luma
from cgap.residuals.compression import (
    TELLING_FREQUENCIES,
    coefficient_sizes,
    retention,
    typical_step,
)
from cgap.residuals.photo import measure
from simulated import photo, picture, saved


def step_of(luma):
    return typical_step(coefficient_sizes(luma.copy()))


@pytest.mark.parametrize("quality", [88, 75, 50])
def test_the_pixels_tell_the_step_of_the_table(quality):
    noise = np.random.default_rng(quality).normal(128, 24, (256, 256)).astype(np.uint8)
    data = saved(Image.fromarray(noise), quality=quality)
    table = np.array(Image.open(io.BytesIO(data)).quantization[0])[TELLING_FREQUENCIES]
    assert step_of(read_luma(data)) == pytest.approx(np.exp(np.log(table).mean()), rel=0.1)


def test_nothing_counts_as_lost_off_the_grid_or_without_compression():
    luma = read_luma(saved(picture(0, 1), quality=70))
    assert retention(step_of(luma)) < 0.7
    assert retention(step_of(luma[3:, 5:])) == 1
    assert retention(step_of(np.full((128, 128), 90, np.uint8))) == 1


def test_a_png_of_a_jpeg_is_measured_like_it():
    data = saved(picture(0, 1), quality=70)
    as_png = saved(Image.open(io.BytesIO(data)), "PNG")
    assert step_of(read_luma(as_png)) == pytest.approx(step_of(read_luma(data)), rel=0.1)


@pytest.mark.parametrize("quality", [95, 85, 75])
def test_a_photo_saved_again_keeps_its_share_and_its_twin_gains_none(quality):
    size = (1024, 1024)
    members = [Fingerprint.of(photo(5, n, size=size, reference=True)).members[0] for n in range(4)]
    own, twin = (
        Fingerprint.of(measure(saved(picture(5, 30, body=body, size=size), quality=quality)))
        for body in (0, 1)
    )
    assert 0.7 < compare(own, Fingerprint(tuple(members)), 0).share < 1.4
    assert compare(twin, Fingerprint(tuple(members)), 0).share < 0.27
