import io

import numpy as np
import pytest
from PIL import Image

import cgap
from cgap.reading.decoding import read_luma
from cgap.residuals.compression import TELLING_FREQUENCIES, jpeg_step
from cgap.residuals.photo import measure
from simulated import photo, picture, saved


@pytest.mark.parametrize("quality", [88, 75, 50])
def test_the_pixels_tell_the_jpeg_step_the_table(quality):
    noise = np.random.default_rng(quality).normal(128, 24, (256, 256)).astype(np.uint8)
    data = saved(Image.fromarray(noise), quality=quality)
    table = np.array(Image.open(io.BytesIO(data)).quantization[0])[TELLING_FREQUENCIES]
    assert jpeg_step(read_luma(data)) == pytest.approx(np.exp(np.log(table).mean()), rel=0.1)


def test_nothing_counts_as_lost_off_the_grid_or_without_compression():
    luma = read_luma(saved(picture(0, 1), quality=70))
    assert jpeg_step(luma) > 8
    assert jpeg_step(luma[3:, 5:]) < 2
    assert jpeg_step(np.full((128, 128), 90, np.uint8)) < 2


def test_a_png_of_a_jpeg_is_measured_like_it():
    data = saved(picture(0, 1), quality=70)
    as_png = saved(Image.open(io.BytesIO(data)), "PNG")
    assert jpeg_step(read_luma(as_png)) == pytest.approx(jpeg_step(read_luma(data)), rel=0.1)


@pytest.mark.parametrize("side", [1024, 704])
@pytest.mark.parametrize("quality", [95, 85, 75])
def test_a_photo_saved_again_keeps_its_share_and_its_twin_gains_none(quality, side):
    size = (1024, 1024)
    camera = cgap.fingerprint(photo(5, n, size=size, reference=True).residual for n in range(4))
    images = (picture(5, 30, body=body, size=size) for body in (0, 1))
    copies = (
        saved(i.resize((side, side), Image.Resampling.LANCZOS), quality=quality) for i in images
    )
    own, twin = (cgap.compare(measure(copy).residual, camera).share for copy in copies)
    assert 0.7 < own < 1.4 and twin < 0.27
