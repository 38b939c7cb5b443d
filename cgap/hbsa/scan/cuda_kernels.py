"""Triton kernels for the scan and its gradients.

Tensors are contiguous, and shaped as for `selective_scan`. A program takes one chunk of one sample,
for a few channels. `summarise` finds what each chunk adds to the state, `carry` turns that into the
state at each chunk's start, and the chunks then run side by side.
"""

# Triton reads annotations as types of its own, so only constants have them.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="assignment"

import triton
import triton.language as tl

# The backward pass is unrolled over a chunk, and longer ones are very slow to compile.
CHUNK = tl.constexpr(8)
LANES = tl.constexpr(16)
# One compilation serves every layer and both directions.
_kernel = triton.jit(do_not_specialize=["length", "channels", "reverse"])


@triton.jit
def _tile(rates, states, channels, rows: tl.constexpr):
    """This program's states and channels, their places in a whole state, and their rates."""
    n, c = tl.arange(0, rows)[:, None], tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]
    places, inside = n * channels + c, (n < states) & (c < channels)
    return n, c, places, inside, tl.load(rates + places, inside, 0).to(tl.float32)


@triton.jit
def _position(step, length, reverse):
    """Where a step of this program's chunk lies among all samples' positions, and if it exists."""
    chunks = tl.cdiv(length, CHUNK)
    step += tl.program_id(0) % chunks * CHUNK
    first = (tl.program_id(0) // chunks).to(tl.int64) * length
    return first + step + reverse * (length - 1 - 2 * step), step < length


@triton.jit
def _load(sequence, at, columns, width):
    """Zeros beyond the ends, which leave the state as it is."""
    position, exists = at
    return tl.load(sequence + position * width + columns, exists & (columns < width), 0).to(
        tl.float32
    )


@triton.jit
def _store(sequence, at, columns, width, values):
    position, exists = at
    tl.store(sequence + position * width + columns, values, exists & (columns < width))


@_kernel
def summarise(
    by_channel, delta, rates, by_state, additions, decays, length, states: tl.constexpr,
    channels, rows: tl.constexpr, reverse, gradient: tl.constexpr,
):  # fmt: skip
    """From inputs and `write`; or for the state's gradient, from the outputs' and `read`."""
    n, c, places, inside, rate = _tile(rates, states, channels, rows)
    state, elapsed = tl.zeros((rows, LANES), tl.float32), tl.zeros((1, LANES), tl.float32)
    for step in tl.range(CHUNK, loop_unroll_factor=4):
        at = _position(CHUNK - 1 - step if gradient else step, length, reverse)
        size = _load(delta, at, c, channels)
        value, weight = _load(by_channel, at, c, channels), _load(by_state, at, n, states)
        if gradient:
            state = tl.exp(size * rate) * (state + value * weight)
        else:
            state = tl.exp(size * rate) * state + size * value * weight
        elapsed += size
    places += tl.program_id(0).to(tl.int64) * states * channels
    tl.store(additions + places, state, inside)
    tl.store(decays + places, tl.exp(elapsed * rate), inside)


@triton.jit(do_not_specialize=["chunks"])
def carry(additions, decays, starts, chunks, size, block: tl.constexpr, gradient: tl.constexpr):
    places = tl.program_id(1) * block + tl.arange(0, block)
    inside = places < size
    state = tl.zeros((block,), tl.float32)
    for step in tl.range(chunks, num_stages=8):
        chunk = chunks - 1 - step if gradient else step
        here = (tl.program_id(0).to(tl.int64) * chunks + chunk) * size + places
        tl.store(starts + here, state, inside)
        state = tl.load(decays + here, inside) * state + tl.load(additions + here, inside)


@_kernel
def forward(
    inputs, delta, rates, write, read, skip, starts, outputs, length, states: tl.constexpr,
    channels, rows: tl.constexpr, reverse,
):  # fmt: skip
    n, c, places, inside, rate = _tile(rates, states, channels, rows)
    places += tl.program_id(0).to(tl.int64) * states * channels
    state = tl.load(starts + places, inside, 0)
    direct = tl.load(skip + c, c < channels, 0).to(tl.float32)
    for step in tl.range(CHUNK, loop_unroll_factor=4):
        at = _position(step, length, reverse)
        size, value = _load(delta, at, c, channels), _load(inputs, at, c, channels)
        state = tl.exp(size * rate) * state + size * value * _load(write, at, n, states)
        output = tl.sum(state * _load(read, at, n, states), 0, keep_dims=True) + direct * value
        _store(outputs, at, c, channels, output)


@_kernel
def backward(
    inputs, delta, rates, write, read, skip, starts, d_ends, d_outputs,
    d_inputs, d_delta, d_rates, d_write, d_read, d_skip, length, states: tl.constexpr,
    channels, rows: tl.constexpr, reverse,
):  # fmt: skip
    """Programs share nothing: the last four gradients come in parts, for the caller to sum."""
    n, c, places, inside, rate = _tile(rates, states, channels, rows)
    chunk = tl.program_id(0).to(tl.int64)
    places += chunk * states * channels
    history = (tl.load(starts + places, inside, 0),)
    for step in tl.static_range(CHUNK):
        at = _position(step, length, reverse)
        size, value = _load(delta, at, c, channels), _load(inputs, at, c, channels)
        state = tl.exp(size * rate) * history[step] + size * value * _load(write, at, n, states)
        history = history + (state,)  # noqa: RUF005 (Triton cannot unpack)

    d_state = tl.load(d_ends + places, inside, 0)
    direct = tl.load(skip + c, c < channels, 0).to(tl.float32)
    d_rate, d_direct = tl.zeros((rows, LANES), tl.float32), tl.zeros((1, LANES), tl.float32)
    for step in tl.static_range(CHUNK - 1, -1, -1):
        at = _position(step, length, reverse)
        part = (at[0] * tl.num_programs(1) + tl.program_id(1), at[1])
        size, value = _load(delta, at, c, channels), _load(inputs, at, c, channels)
        d_output = _load(d_outputs, at, c, channels)
        d_state += d_output * _load(read, at, n, states)
        _store(d_read, part, n, states, tl.sum(d_output * history[step + 1], 1, keep_dims=True))
        _store(d_write, part, n, states, tl.sum(d_state * (size * value), 1, keep_dims=True))
        d_drive = tl.sum(d_state * _load(write, at, n, states), 0, keep_dims=True)
        d_state *= tl.exp(size * rate)
        d_exponent = d_state * history[step]
        d_size = tl.sum(d_exponent * rate, 0, keep_dims=True) + d_drive * value
        _store(d_delta, at, c, channels, d_size)
        _store(d_inputs, at, c, channels, d_drive * size + d_output * direct)
        d_rate += d_exponent * size
        d_direct += d_output * value
    tl.store(d_rates + places, d_rate, inside)
    tl.store(d_skip + chunk * channels + c, d_direct, c < channels)
