"""Replay a training step as one CUDA graph: run eagerly, it mostly waits for kernel launches."""

from collections.abc import Callable

import torch
from torch import Tensor

# Libraries and the optimiser allocate on first use, which must not happen during capture.
EAGER_STEPS = 3


class GraphedStep:
    """Wraps a step whose inputs keep their shapes and which never waits for the GPU.

    Warm-up uses the first real steps, so every call updates the weights exactly once. The next
    call overwrites the returned tensor.
    """

    def __init__(self, step: Callable[[Tensor, Tensor], Tensor], device: torch.device) -> None:
        self._step = step
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._graph = torch.cuda.CUDAGraph()
        self._calls = 0

    def __call__(self, patches: Tensor, labels: Tensor) -> Tensor:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= EAGER_STEPS:
                return self._warm_up(patches, labels)
            if self._calls == EAGER_STEPS + 1:
                self._capture(patches, labels)
            self._patches.copy_(patches)
            self._labels.copy_(labels)
            self._graph.replay()
            return self._result

    def _warm_up(self, patches: Tensor, labels: Tensor) -> Tensor:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            result = self._step(patches, labels)
        torch.cuda.synchronize()
        return result

    def _capture(self, patches: Tensor, labels: Tensor) -> None:
        self._patches, self._labels = patches.clone(), labels.clone()
        # Other threads of a worker may use CUDA meanwhile without spoiling the capture.
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            self._result = self._step(self._patches, self._labels)
