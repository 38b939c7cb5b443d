"""Time our CPU scan beside mambapy's parallel scan, forward and backward, at HBSA's shapes."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
from mambapy.mamba import MambaBlock, MambaConfig
from torch import Tensor

from cgap.hbsa.scan import selective_scan
from cgap.hbsa.settings import PRESETS

STEM_STRIDE = 4


def differentiate(scan: Callable[..., Tensor], operands: Sequence[Tensor]) -> Tensor:
    leaves = [operand.detach().requires_grad_() for operand in operands]
    outputs = scan(*leaves)
    torch.autograd.grad(outputs, leaves, torch.ones_like(outputs))
    return outputs.detach()


def median_milliseconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def compare(batch: int, length: int, channels: int, states: int, repeats: int) -> list[float]:
    """Milliseconds for our scan and for mambapy's, each with operands in its own layout."""
    inputs = torch.randn(batch, length, channels)
    delta = 0.001 + 0.1 * torch.rand_like(inputs)
    rates = -torch.arange(1.0, states + 1).repeat(channels, 1)
    rest = (*torch.randn(2, batch, length, states), torch.ones(channels))
    block = MambaBlock(MambaConfig(d_model=channels, n_layers=1, d_state=states, expand_factor=1))
    ours = partial(differentiate, selective_scan, (inputs, delta, rates.T.contiguous(), *rest))
    theirs = partial(differentiate, block.selective_scan, (inputs, delta, rates, *rest))
    # Doubles as the warm-up.
    torch.testing.assert_close(ours(), theirs(), rtol=1e-3, atol=1e-3)
    return [median_milliseconds(work, repeats) for work in (ours, theirs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=["cpu", "gpu"])
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    torch.manual_seed(0)
    print(f"Batch {options.batch}, {torch.get_num_threads()} threads, float32\n")
    print("| Preset | Length | Channels | States | cgap, ms | mambapy, ms | Ratio |")
    print("| --- " * 7 + "|")
    for name in options.presets:
        architecture, recipe = PRESETS[name]
        for block, channels in enumerate(architecture.widths):
            length = (recipe.patch // STEM_STRIDE // 2**block) ** 2
            states = architecture.state_size
            ours, theirs = compare(options.batch, length, channels, states, options.repeats)
            print(
                f"| {name} | {length} | {channels} | {states} "
                f"| {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} |"
            )


if __name__ == "__main__":
    main()
