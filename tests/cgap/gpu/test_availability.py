import os
import subprocess
import sys

import faiss
import numpy as np
import pytest
import torch

from cgap.gpu import availability, faiss_search
from cgap.gpu.availability import gpu_count, try_gpu
from cgap.index.search import DENSE_FROM, rough_scores
from cgap_jobs.case.folder import Case
from cgap_jobs.execution.runner import InProcess
from cgap_jobs.triaging import extraction
from cgap_jobs.triaging.pool import list_files

EQUAL_SIGNS = np.zeros((DENSE_FROM, 128), np.uint8)
without_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="PyTorch can use the GPU")


@pytest.fixture(autouse=True)
def with_driver(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(availability, "NVIDIA_DRIVER", tmp_path)
    monkeypatch.setattr(availability, "_fault", "")


@pytest.fixture
def faiss_works(monkeypatch):
    monkeypatch.setattr(faiss_search, "require_working_gpu", lambda: None)
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)


def assert_said_once(caplog, cause):
    (notice,) = caplog.messages
    assert cause in notice and "capability 7.5" in notice and "driver 580" in notice
    assert gpu_count() == 0


def test_the_cpu_searches_where_faiss_dies_on_the_gpu(tmp_path, monkeypatch, request, caplog):
    (tmp_path / "faiss.py").write_text(
        "import os\ndef get_num_gpus():\n os.write(2, b'CUDA error 803')\n os._exit(134)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    faiss_search._trial_fault.cache_clear()
    request.addfinalizer(faiss_search._trial_fault.cache_clear)
    for _ in range(2):
        assert (rough_scores(EQUAL_SIGNS, EQUAL_SIGNS) == 32).all()
    assert_said_once(caplog, "CUDA error 803")


def test_a_driver_that_shows_no_gpu_is_named(faiss_works, monkeypatch, caplog):
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 0)
    assert gpu_count() == 0
    assert_said_once(caplog, "FAISS finds no GPU")


@without_cuda
def test_the_cpu_searches_where_only_pytorch_fails(faiss_works, caplog):
    assert (rough_scores(EQUAL_SIGNS, EQUAL_SIGNS) == 32).all()
    assert_said_once(caplog, "PyTorch cannot use the GPU")


@without_cuda
def test_a_nodes_trial_includes_pytorch(faiss_works, caplog):
    try_gpu()
    assert_said_once(caplog, "PyTorch cannot use the GPU")


@without_cuda
def test_the_cpu_extracts_where_pytorch_fails(
    faiss_works, collection, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(extraction, "LARGE_FROM_PHOTOS", 1)
    case, files = Case.at(tmp_path / "case"), list_files([collection[0]])[:4]
    with case.writing():
        records = list(extraction.extract(case, files, InProcess(), print))
    assert [record.failure for record in records] == [""] * 4
    assert_said_once(caplog, "PyTorch cannot use the GPU")


@pytest.mark.parametrize("hidden", ["", "-1"])
def test_a_hidden_gpu_is_no_fault(faiss_works, monkeypatch, caplog, hidden):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
    assert gpu_count() == 0 and not caplog.messages


def test_counting_gpus_does_not_import_pytorch():
    code = "import sys, cgap.index.search; cgap.gpu.availability.gpu_count()"
    command = [sys.executable, "-c", f"{code}; sys.exit('torch' in sys.modules)"]
    subprocess.run(command, check=True, timeout=300)
