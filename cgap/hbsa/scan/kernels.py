"""Numba kernels for the scan and its gradients.

Arrays are contiguous float32, shaped as for `selective_scan`, with channels a multiple of
`LANES`. The forward pass keeps the state only at the start of each chunk of positions. The
backward pass rebuilds one chunk's states at a time, in buffers that stay in cache.
"""

import math

import numpy as np
from numba import prange
from numpy.typing import NDArray

from cgap.compiled import compiled
from cgap.hbsa.scan.lanes import LANES, exp2, load, spread, store, total

Floats = NDArray[np.float32]
# Inputs, delta, rates, write, read and skip, or their gradients.
Operands = tuple[Floats, Floats, Floats, Floats, Floats, Floats]

CHUNK = 16
_LOG2_E = math.log2(math.e)


@compiled()
def _forward_sample(
    sample: int, operands: Operands, reverse: bool, outputs: Floats, starts: Floats
) -> None:
    inputs, delta, rates, write, read, skip = operands
    length = inputs.shape[1]
    states, channels = rates.shape
    state = np.empty((states, LANES), np.float32)
    chunks = starts.shape[1]

    for chunk in range(chunks):
        for channel in range(0, channels, LANES):
            for n in range(states):
                start = load(starts, (sample, chunk, n, channel)) if chunk else spread(0.0)
                store(state, (n, 0), start)
            for step in range(chunk * CHUNK, min(length, (chunk + 1) * CHUNK)):
                position = length - 1 - step if reverse else step
                here = (sample, position, channel)
                drive = load(delta, here) * load(inputs, here)
                exponent = load(delta, here) * spread(_LOG2_E)
                output = load(skip, (channel,)) * load(inputs, here)
                for n in range(states):
                    decay = exp2(exponent * load(rates, (n, channel)))
                    value = decay * load(state, (n, 0)) + drive * spread(write[sample, position, n])
                    store(state, (n, 0), value)
                    output += value * spread(read[sample, position, n])
                store(outputs, here, output)
            if chunk + 1 < chunks:
                for n in range(states):
                    store(starts, (sample, chunk + 1, n, channel), load(state, (n, 0)))


@compiled()
def _backward_sample(
    sample: int,
    operands: Operands,
    reverse: bool,
    starts: Floats,
    d_outputs: Floats,
    gradients: Operands,
) -> None:
    inputs, delta, rates, write, read, skip = operands
    d_inputs, d_delta, d_rates, d_write, d_read, d_skip = gradients
    length = inputs.shape[1]
    states, channels = rates.shape
    history = np.empty((CHUNK + 1, states, LANES), np.float32)
    decays = np.empty((CHUNK, states, LANES), np.float32)
    # Summed across lanes once per chunk, since that costs more than a step of the scan.
    write_sums = np.zeros((CHUNK, states, LANES), np.float32)
    read_sums = np.zeros((CHUNK, states, LANES), np.float32)
    d_carried = np.zeros((states, channels), np.float32)

    for chunk in range(starts.shape[1] - 1, -1, -1):
        count = min(CHUNK, length - chunk * CHUNK)
        first = length - 1 - chunk * CHUNK if reverse else chunk * CHUNK
        direction = -1 if reverse else 1

        for channel in range(0, channels, LANES):
            for n in range(states):
                start = load(starts, (sample, chunk, n, channel)) if chunk else spread(0.0)
                store(history, (0, n, 0), start)

            for step in range(count):
                position = first + direction * step
                here = (sample, position, channel)
                drive = load(delta, here) * load(inputs, here)
                exponent = load(delta, here) * spread(_LOG2_E)
                d_output = load(d_outputs, here)
                for n in range(states):
                    slot = (step, n, 0)
                    decay = exp2(exponent * load(rates, (n, channel)))
                    value = decay * load(history, slot) + drive * spread(write[sample, position, n])
                    store(decays, slot, decay)
                    store(history, (step + 1, n, 0), value)
                    store(read_sums, slot, load(read_sums, slot) + d_output * value)

            for step in range(count - 1, -1, -1):
                position = first + direction * step
                here = (sample, position, channel)
                value, step_size = load(inputs, here), load(delta, here)
                drive = step_size * value
                d_output = load(d_outputs, here)
                d_drive = d_step_size = spread(0.0)
                for n in range(states):
                    slot, rate = (step, n, 0), (sample, n, channel)
                    d_state = d_output * spread(read[sample, position, n])
                    d_state += load(d_carried, (n, channel))
                    d_drive += d_state * spread(write[sample, position, n])
                    store(write_sums, slot, load(write_sums, slot) + d_state * drive)
                    d_previous = d_state * load(decays, slot)
                    store(d_carried, (n, channel), d_previous)
                    d_exponent = d_previous * load(history, slot)
                    d_step_size += d_exponent * load(rates, (n, channel))
                    store(d_rates, rate, load(d_rates, rate) + d_exponent * step_size)
                store(d_inputs, here, d_drive * step_size + d_output * load(skip, (channel,)))
                store(d_delta, here, d_step_size + d_drive * value)
                store(d_skip, (sample, channel), load(d_skip, (sample, channel)) + d_output * value)

        for step in range(count):
            position = first + direction * step
            for n in range(states):
                slot = (step, n, 0)
                d_write[sample, position, n] = total(load(write_sums, slot))
                d_read[sample, position, n] = total(load(read_sums, slot))
                store(write_sums, slot, spread(0.0))
                store(read_sums, slot, spread(0.0))


@compiled(parallel=True)
def forward(operands: Operands, reverse: bool, outputs: Floats, starts: Floats) -> None:
    """Fill `outputs`, and `starts`: (batch, chunks, states, channels), from the second chunk on."""
    for sample in prange(len(outputs)):
        _forward_sample(np.intp(sample), operands, reverse, outputs, starts)


@compiled(parallel=True)
def backward(
    operands: Operands, reverse: bool, starts: Floats, d_outputs: Floats, gradients: Operands
) -> None:
    """Fill `gradients`.

    Those of rates and skip come in as zeros with a leading batch axis, so that threads share
    nothing and the result does not depend on their number.
    """
    for sample in prange(len(d_outputs)):
        _backward_sample(np.intp(sample), operands, reverse, starts, d_outputs, gradients)
