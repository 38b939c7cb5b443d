import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import faiss
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cgap.errors import CgapError
from cgap.gpu import availability, dense_search, faiss_search
from cgap.index import search
from cgap.index.search import rough_scores
from cgap.residuals.grid import MOST_TILES, TILE

WAY_OUT = "CUDA_VISIBLE_DEVICES="


def signs(count, seed, length=2048):
    return list(np.random.default_rng(seed).integers(256, size=(count, length), dtype=np.uint8))


def plain_scores(residuals, queries):
    scores = np.empty((len(residuals), len(queries)), np.float32)
    for row, column in np.ndindex(scores.shape):
        unequal = np.unpackbits(residuals[row] ^ queries[column])
        scores[row, column] = (unequal.size - 2 * int(unequal.sum())) / np.sqrt(unequal.size)
    return scores


@pytest.fixture
def pretend_gpu(monkeypatch):
    """The GPU's route on the CPU. The index keeps FAISS-GPU's rules, and notes each search."""
    searches, busy = [], threading.Lock()

    class Index:
        def __init__(self, resources, bits):
            self.index = faiss.IndexBinaryFlat(bits)
            self.add = self.index.add

        def search(self, queries, neighbours):
            assert neighbours <= 2048
            assert busy.acquire(blocking=False), "two threads share the resources"
            time.sleep(0.001)
            busy.release()
            searches.append((len(queries), neighbours))
            return self.index.search(queries, neighbours)

    monkeypatch.setattr(availability, "gpu_count", lambda: 1)
    monkeypatch.setattr(faiss, "GpuIndexBinaryFlat", Index, raising=False)
    monkeypatch.setattr(faiss_search, "_resources", lambda: None)
    monkeypatch.setattr(dense_search, "agreements", partial(dense_search.agreements, device="cpu"))
    return searches


# Signs come in tiles of 128 bytes, and these lengths end on and inside a slab.
@given(st.integers(0, 6), st.integers(0, 6), st.sampled_from([128, 2048, 2560, 4608]))
def test_scores_equal_a_plain_count(rows, columns, length):
    residuals, queries = signs(rows, 1, length), signs(columns, 2, length)
    assert np.array_equal(rough_scores(residuals, queries), plain_scores(residuals, queries))


def test_cpu_blocks_join_up():
    rows, columns = search.CPU_BLOCK
    residuals, queries = signs(rows + 2, 4), signs(columns + 1, 5)
    scores = rough_scores(residuals, queries)
    assert np.array_equal(scores, rough_scores(np.stack(residuals), queries))
    assert np.array_equal(scores[-4:], plain_scores(residuals[-4:], queries))
    assert np.array_equal(scores[:, -2:], plain_scores(residuals, queries[-2:]))


def test_dense_and_sparse_blocks_give_the_same_scores(request):
    rows, columns = search.GPU_BLOCK
    residuals, queries = signs(rows + 3, 6, 256), signs(columns + 5, 7, 256)
    expected = rough_scores(residuals, queries)
    searches = request.getfixturevalue("pretend_gpu")
    assert np.array_equal(rough_scores(residuals, queries), expected)
    # Of the four blocks, only the first is dense.
    assert searches == [(rows, 5), (columns, 3), (5, 3)]


def test_a_camera_with_5000_photos_loses_none(pretend_gpu):
    (query,) = signs(1, 8)
    assert (rough_scores([query] * 5000, [query]) == 128).all()


def test_threads_take_turns_on_the_gpu(pretend_gpu):
    queries, batches = signs(2, 9), [signs(2, seed) for seed in range(16)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(partial(rough_scores, queries=queries), batches))
    assert np.array_equal(found, [plain_scores(batch, queries) for batch in batches])


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_the_product_is_exact_for_the_longest_residuals(device):
    bits = MOST_TILES * TILE**2
    left = np.stack(signs(3, 10, bits // 8))
    right = np.stack([left[0], ~left[1]])
    right[0, -1] ^= 1
    found = dense_search.agreements(left, right, device=device)
    assert (found[0, 0], found[1, 1]) == (bits - 2, -bits)
    assert np.array_equal(found, faiss_search.on_cpu(left, right))


@pytest.mark.skipif(torch.cuda.is_available(), reason="PyTorch can use the GPU")
def test_a_gpu_that_pytorch_cannot_use_names_the_way_out():
    bits = np.zeros((1, 8), np.uint8)
    with pytest.raises(CgapError, match=f"PyTorch cannot use the GPU.*{WAY_OUT}"):
        dense_search.agreements(bits, bits)


def test_a_back_end_that_rounds_is_refused():
    def rounding(left, right):
        return faiss_search.on_cpu(left, right).clip(-65504, 65504).astype(np.float16)

    with pytest.raises(CgapError, match=f"wrong results.*{WAY_OUT}"):
        faiss_search.check_against_cpu("FAISS", rounding)
