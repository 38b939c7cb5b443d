import os
import subprocess
import sys

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cgap.hbsa.scan import mamba, selective_scan
from cgap.hbsa.scan.chunked import chunked_scan
from cgap.hbsa.scan.cpu import cpu_scan


def recurrence(inputs, delta, rates, write, read, skip, *, reverse=False):
    positions = range(inputs.shape[1])
    state, outputs = 0, {}
    for t in reversed(positions) if reverse else positions:
        step = delta[:, t, None]
        state = (step * rates).exp() * state + step * write[:, t, :, None] * inputs[:, t, None]
        outputs[t] = (read[:, t, :, None] * state).sum(1) + skip * inputs[:, t]
    return torch.stack([outputs[t] for t in positions], 1)


def draw_operands(batch, length, channels, states, delta_scale=0.3):
    torch.manual_seed(0)
    return [
        torch.randn(batch, channels, length).mT,
        torch.rand(batch, length, channels) * delta_scale,
        -torch.randn(states, channels).exp(),
        torch.randn(batch, length, states),
        torch.randn(batch, length, states),
        torch.randn(channels),
    ]


def assert_follows_recurrence(scan, operands, reverse, device="cpu", error=2e-5):
    weights = torch.randn(operands[0].shape)

    def outputs_and_gradients(function, *target):
        leaves = [operand.detach().to(*target).requires_grad_() for operand in operands]
        outputs = function(*leaves, reverse=reverse)
        return outputs, *torch.autograd.grad(outputs, leaves, weights.to(*target))

    expected = outputs_and_gradients(recurrence, torch.float64)
    for found, truth in zip(outputs_and_gradients(scan, device), expected, strict=True):
        tolerance = error * truth.abs().max().item() + 1e-6
        torch.testing.assert_close(found.cpu().double(), truth, rtol=0, atol=tolerance)


@pytest.mark.parametrize("scan", [cpu_scan, chunked_scan])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 50), st.integers(1, 40), st.integers(1, 9)),
    delta_scale=st.sampled_from([0.001, 0.3, 100.0]),
    reverse=st.booleans(),
)
@example(shape=(2, 256, 64, 16), delta_scale=0.01, reverse=True)
@example(shape=(2, 49, 32, 8), delta_scale=0.3, reverse=False)
def test_outputs_and_gradients_follow_the_recurrence(scan, shape, delta_scale, reverse):
    assert_follows_recurrence(scan, draw_operands(*shape, delta_scale), reverse)


@pytest.fixture(params=["mamba-ssm", "triton", "chunked"])
def scan_on_cuda(request, monkeypatch):
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    if request.param != "mamba-ssm":
        monkeypatch.setattr("cgap.hbsa.scan.mamba_kernel", lambda: None)
        monkeypatch.setattr("cgap.hbsa.scan._triton_runs_on", lambda _: request.param == "triton")
    elif mamba.mamba_kernel() is None:
        pytest.skip("needs mamba-ssm")
    return selective_scan


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "shape", [(2, 49, 32, 16), (3, 1, 5, 3), (1, 37, 40, 33, 100.0), (2, 784, 32, 16, 0.01)]
)
def test_cuda_kernels_follow_the_recurrence(scan_on_cuda, shape, reverse):
    assert_follows_recurrence(scan_on_cuda, draw_operands(*shape), reverse, "cuda")


def test_cuda_kernels_take_bfloat16(scan_on_cuda):
    operands = [operand.bfloat16() for operand in draw_operands(2, 200, 32, 16, 0.02)]
    assert_follows_recurrence(scan_on_cuda, operands, True, "cuda", error=0.01)


@pytest.mark.parametrize("reverse", [False, True])
def test_operands_reach_mamba_in_its_layout(monkeypatch, reverse):
    def kernel(u, delta, a, b, c, d):
        assert all(operand.is_contiguous() for operand in (u, delta, a, b, c, d))
        return recurrence(u.mT, delta.mT, a.T, b.mT, c.mT, d).mT

    monkeypatch.setattr(mamba, "mamba_kernel", lambda: kernel)
    assert_follows_recurrence(mamba.mamba_scan, draw_operands(2, 7, 5, 3), reverse)


def test_bfloat16_operands_are_scanned_in_float32():
    operands = [operand.bfloat16() for operand in draw_operands(2, 200, 16, 4, 0.002)]
    expected = recurrence(*(operand.double() for operand in operands)).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(selective_scan(*operands), expected)


def test_mismatched_shapes_never_reach_the_kernel():
    operands = draw_operands(2, 8, 16, 4)
    operands[3] = operands[3][:, :5]
    with pytest.raises(ValueError, match="shapes"):
        selective_scan(*operands)


def test_thread_count_is_kept_and_does_not_change_the_result():
    # Numba starts its threads once per process.
    script = """
import torch
from cgap.hbsa.scan import selective_scan
x, b = torch.rand(4, 20, 16), torch.rand(4, 20, 2)
results = []
for threads in (1, 2):
    torch.set_num_threads(threads)
    results.append(selective_scan(x, x, -x[0, :2], b, b, x[0, 0]))
    assert torch.get_num_threads() == threads
assert torch.equal(*results)
"""
    environment = os.environ | {"NUMBA_NUM_THREADS": "3"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)
