import os
import subprocess
import sys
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
from cgap.gpu import dense_search, faiss_search
from cgap.index import search
from cgap.index.search import gpu_count, rough_scores, shortlist
from cgap.residuals.cells import cell_count

WAY_OUT = "CUDA_VISIBLE_DEVICES="


def signs(sides, seed):
    random = np.random.default_rng(seed)
    return [random.integers(256, size=(cell_count(s), 4, 32), dtype=np.uint8) for s in sides]


def plain_scores(residuals, fingerprints):
    scores = np.empty((len(residuals), len(fingerprints), 4), np.float32)
    for row, column, turn in np.ndindex(scores.shape):
        cells = min(len(residuals[row]), len(fingerprints[column]))
        turned = np.roll(fingerprints[column][:cells], turn, axis=1)
        unequal = np.unpackbits(residuals[row][:cells] ^ turned)
        scores[row, column, turn] = (unequal.size - 2 * int(unequal.sum())) / np.sqrt(unequal.size)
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

    monkeypatch.setattr(search, "gpu_count", lambda: 1)
    monkeypatch.setattr(faiss, "GpuIndexBinaryFlat", Index, raising=False)
    monkeypatch.setattr(faiss_search, "_resources", lambda: None)
    monkeypatch.setattr(dense_search, "agreements", partial(dense_search.agreements, device="cpu"))
    return searches


some_sides = st.lists(st.sampled_from([128, 192, 256]), max_size=6)


@given(some_sides, some_sides)
def test_scores_equal_a_plain_count(rows, columns):
    residuals, fingerprints = signs(rows, 1), signs(columns, 2)
    assert np.array_equal(
        rough_scores(residuals, fingerprints), plain_scores(residuals, fingerprints)
    )


@pytest.mark.parametrize("turn", range(4))
def test_a_turned_smaller_window_is_found(turn):
    fingerprints = signs([256, 1024, 512], 3)
    residual = np.roll(fingerprints[1][: cell_count(384)], turn, axis=1)
    scores = rough_scores([residual], fingerprints)
    assert scores[0, 1, turn] == 384
    assert shortlist(scores, 6.0, 3).tolist() == [[0, 1, turn]]


def test_the_shortlist_is_best_first_and_capped():
    scores = np.array([[[1, 5, 2, 0], [7, 5, 3, 0]], [[0, 0, 0, 0], [0, 0, 0, 4]]], np.float32)
    assert shortlist(scores, 2.0, 3).tolist() == [[0, 1, 0], [0, 0, 1], [0, 1, 1], [1, 1, 3]]
    assert shortlist(scores, 7.0, 3).tolist() == []


def test_cpu_blocks_join_up():
    residuals, fingerprints = signs([128] * 130, 4), signs([128] * 65, 5)
    scores = rough_scores(residuals, fingerprints)
    assert np.array_equal(scores, rough_scores(np.stack(residuals), fingerprints))
    assert np.array_equal(scores[-4:], plain_scores(residuals[-4:], fingerprints))
    assert np.array_equal(scores[:, -2:], plain_scores(residuals, fingerprints[-2:]))


def test_dense_and_sparse_blocks_give_the_same_scores(request):
    residuals = signs([128] * 131 + [1024, 192], 6)
    fingerprints = signs([192] * 33 + [1024], 7)
    expected = rough_scores(residuals, fingerprints)
    searches = request.getfixturevalue("pretend_gpu")
    assert np.array_equal(rough_scores(residuals, fingerprints), expected)
    # Of the six blocks, only 131 residuals by 132 turned fingerprints is dense.
    assert sorted(searches) == [(4, 1), (4, 1), (33, 4), (33, 4), (131, 4)]


def test_a_camera_with_5000_photos_loses_none(pretend_gpu):
    (fingerprint,) = signs([128], 8)
    assert (rough_scores([fingerprint] * 5000, [fingerprint])[:, 0, 0] == 128).all()


def test_threads_take_turns_on_the_gpu(pretend_gpu):
    fingerprints = signs([128, 256], 9)
    batches = [signs([128, 192], seed) for seed in range(16)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(partial(rough_scores, fingerprints=fingerprints), batches))
    assert np.array_equal(found, [plain_scores(batch, fingerprints) for batch in batches])


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_the_product_is_exact_for_the_longest_codes(device):
    left = np.stack(signs([1024] * 3, 10)).reshape(3, -1)
    right = np.stack([left[0], ~left[1]])
    right[0, -1] ^= 1
    found = dense_search.agreements(left, right, device=device)
    assert (found[0, 0], found[1, 1]) == (2**20 - 2, -(2**20))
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


def test_a_faiss_that_dies_on_the_gpu_names_a_way_out_that_works(tmp_path, monkeypatch, request):
    (tmp_path / "faiss.py").write_text(
        "import os\ndef get_num_gpus():\n os.write(2, b'CUDA error 803')\n os._exit(134)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(search, "NVIDIA_DRIVER", tmp_path)
    faiss_search._trial_fault.cache_clear()
    request.addfinalizer(faiss_search._trial_fault.cache_clear)
    with pytest.raises(CgapError, match=f"CUDA error 803.*{WAY_OUT}"):
        rough_scores(signs([128], 0), signs([128], 1))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpu_count() == 0


def test_counting_gpus_does_not_import_pytorch():
    code = "import sys, cgap.index.search as s; s.gpu_count(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)
