import numpy as np
import pytest
from scipy import ndimage
from sklearn.pipeline import make_pipeline

from cgap.errors import CgapError
from cgap.methods.classifiers import MultiDS
from cgap.methods.features import MultiDSFeatures, multi_ds_features

RNG = np.random.default_rng(0)
DEGENERATE = {
    "black": np.zeros((64, 64, 3), np.uint8),
    "white": np.full((256, 256, 3), 255, np.uint8),
    "flat colour": np.full((65, 99, 3), (250, 3, 90), np.uint8),
    "grey": RNG.integers(0, 256, (64, 64, 1), dtype=np.uint8).repeat(3, axis=2),
    "ramp": np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None, None], (256, 64, 3)),
}


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_crops_give_bounded_features(name):
    features = multi_ds_features(DEGENERATE[name])
    assert features.shape == (834,)
    assert np.all(abs(features) <= 1)


@pytest.mark.parametrize(
    ("crop", "message"),
    [
        (np.zeros((64, 64), np.uint8), "uint8 RGB"),
        (np.zeros((64, 64, 4), np.uint8), "uint8 RGB"),
        (np.zeros((64, 64, 3)), "uint8 RGB"),
        (np.zeros((63, 200, 3), np.uint8), "at least 64 px"),
    ],
)
def test_unusable_crops_are_refused(crop, message):
    with pytest.raises(CgapError, match=message):
        multi_ds_features(crop)


def test_pipeline_tells_cameras_apart_by_their_smoothing():
    rng = np.random.default_rng(1)
    smoothing = [(0.8, 0, 0), (0, 0.8, 0), (0.8, 0.8, 0)]
    truth = np.arange(36) % 3
    scenes = rng.integers(0, 256, (36, 64, 64, 3), dtype=np.uint8)
    crops = [ndimage.gaussian_filter(s, smoothing[c]) for s, c in zip(scenes, truth, strict=True)]
    labels = np.where(np.arange(36) < 3, truth, -1)
    pipeline = make_pipeline(MultiDSFeatures(), MultiDS()).fit(crops, labels)
    assert pipeline.score(crops, truth) == 1


def test_no_crops_give_an_empty_matrix():
    assert MultiDSFeatures().transform([]).shape == (0, 834)
