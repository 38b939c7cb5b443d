import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cgap.errors import CgapError
from cgap.hbsa.patches import PatchSampler, network_input, patch_grid
from cgap.hbsa.settings import Recipe


def coordinate_window(height, width, tag=0):
    """Each pixel holds its row, its column and the tag."""
    rows, columns = np.indices((height, width))
    return np.dstack([rows, columns, np.full_like(rows, tag)]).astype(np.uint8)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(height=st.integers(16, 255), width=st.integers(16, 255), step=st.integers(0, 10**6))
def test_every_pixel_keeps_its_phase_even_in_a_small_window(height, width, step):
    window, recipe = coordinate_window(height, width), Recipe(patch=64, batch=4)
    sampled, _ = PatchSampler([window], [0], recipe).batch(step)
    for patch in [*sampled, *patch_grid(window, recipe)]:
        np.testing.assert_array_equal(patch % 16, coordinate_window(64, 64) % 16)


def test_a_window_below_one_macroblock_is_repeated():
    assert patch_grid(coordinate_window(1, 5), Recipe(patch=32)).shape == (1, 32, 32, 3)


def test_classes_are_even_and_every_window_and_offset_is_drawn():
    labels = np.array([0] * 8 + [2, 5])
    windows = [coordinate_window(48, 32, tag) for tag in range(10)]
    sampler = PatchSampler(windows, labels, Recipe(patch=16, batch=12))
    corners = set()
    for step in range(200):
        patches, drawn = sampler.batch(step)
        assert sorted(drawn) == [0] * 4 + [2] * 4 + [5] * 4
        np.testing.assert_array_equal(labels[patches[:, 0, 0, 2]], drawn)
        corners |= set(map(tuple, patches[:, 0, 0]))
    assert len(corners) == 10 * 3 * 2


def test_workers_share_out_one_batch_fixed_by_seed_and_step():
    windows = [coordinate_window(128, 96, tag) for tag in range(4)]

    def patches(seed=0, step=7, **worker):
        recipe = Recipe(patch=16, batch=8, seed=seed)
        return PatchSampler(windows, range(4), recipe, **worker).batch(step)[0]

    for rank in range(3):
        np.testing.assert_array_equal(patches(rank=rank, world_size=3), patches()[rank::3])
    assert not np.array_equal(patches(), patches(seed=1))
    assert not np.array_equal(patches(), patches(step=8))


@pytest.mark.parametrize(
    ("recipe", "starts"),
    [
        (Recipe(patch=64), [0, 64, 128, 192]),
        (Recipe(patch=64, grid=2), [0, 192]),
        (Recipe(patch=64, grid=1), [96]),
        (Recipe(patch=32, placement="centre"), [112]),
    ],
)
def test_the_grid_spans_the_window(recipe, starts):
    corners = patch_grid(coordinate_window(256, 256), recipe)[:, 0, 0, :2]
    assert corners.tolist() == [[top, left] for top in starts for left in starts]


@pytest.mark.parametrize("channels", [1, 3])
def test_the_high_pass_drops_brightness_and_bounds_edges(channels):
    def filtered(pixels):
        return network_input(torch.from_numpy(pixels.astype(np.uint8)), Recipe(), channels)

    noise = np.random.default_rng(0).integers(0, 5, (1, 32, 32, 3))
    edge = np.where(np.arange(32) < 16, 0, 200)[:, None]
    plain, with_edge = filtered(noise), filtered(noise + edge)
    assert plain.shape == (1, channels, 32, 32)
    assert plain.std() > 0.3
    torch.testing.assert_close(with_edge[..., 17:], plain[..., 17:], atol=1e-4, rtol=0)
    assert with_edge.abs().max() == 2


@pytest.mark.parametrize(
    ("windows", "labels", "worker", "message"),
    [
        ([], [], {}, "no photos"),
        ([coordinate_window(32, 32)], [0, 1], {}, "integer labels"),
        ([coordinate_window(32, 32)], ["a"], {}, "integer labels"),
        ([np.zeros((32, 32), np.uint8)], [0], {}, "HxWx3"),
        ([np.zeros((32, 32, 3))], [0], {}, "uint8"),
        ([coordinate_window(32, 32)], [0], {"world_size": 17}, "too small for 17 workers"),
        ([coordinate_window(32, 32)], [0], {"rank": 1}, "no rank 1"),
    ],
)
def test_bad_input_is_explained(windows, labels, worker, message):
    with pytest.raises(CgapError, match=message):
        PatchSampler(windows, labels, Recipe(), **worker)
