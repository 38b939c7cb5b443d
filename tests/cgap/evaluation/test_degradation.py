import io

import numpy as np
from PIL import Image

from cgap.evaluation.degradation import Degradation
from cgap.evaluation.features import Feature
from simulated import jpeg, saved


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)), float)


def test_each_photo_gets_its_own_noise_of_the_stated_variance():
    files = [saved(Image.new("RGB", (128, 128), (grey,) * 3), "PNG") for grey in (100, 120)]
    first, second = (pixels(Degradation(noise=9).apply(data)) - pixels(data) for data in files)
    assert 8.7 < first.var() < 9.4
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.02


def test_crops_start_on_the_jpeg_grid():
    data = jpeg(0, 0, size=(540, 524))
    crop = Feature("pixels", 224).extract(data)["pixels"]
    assert np.array_equal(crop, pixels(data)[144:368, 144:368])
