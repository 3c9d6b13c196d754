"""Atomics and barriers. No expected value depends on the order in which programs run."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def claim_rows(Next, Out, QUEUES: tl.constexpr, DEPTH: tl.constexpr, WIDTH: tl.constexpr):
    queue, column = tl.arange(0, QUEUES), tl.arange(0, WIDTH)
    row = queue * DEPTH + tl.atomic_add(Next + queue, 1)
    tl.store(Out + row[:, None] * WIDTH + column[None, :], row[:, None] + column[None, :])


@pytest.mark.parametrize("num_warps", [1, 4])
@pytest.mark.parametrize("queues, width", [(1, 8), (1, 256), (4, 64)])
def test_atomic_result_reaches_every_thread(dev, queues, width, num_warps):
    """An atomic on a tiny tensor happens once per element, and every user of its result sees the old value."""
    depth, first, programs = 8, 2, 3
    counters = dev.put(np.full(queues, first, np.int32))
    want = np.full((queues, depth, width), -1, np.int32)
    out = dev.put(want)
    claim_rows[(programs,)](counters, out, queues, depth, width, num_warps=num_warps)
    claimed = np.s_[:, first : first + programs]
    want[claimed] = np.arange(queues * depth).reshape(queues, depth, 1)[claimed] + np.arange(width)
    assert_array_equal(dev.get(counters), [first + programs] * queues)
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def masked_accumulate(X, Out, shift, count, N: tl.constexpr, SKIP_THIRDS: tl.constexpr):
    i = tl.arange(0, N)
    mask = i < count
    if SKIP_THIRDS:
        mask = mask & (i % 3 != 0)
    tl.atomic_add(Out + shift + i, tl.load(X + tl.program_id(0) * N + i), mask=mask)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(
    "shift, count, skip_thirds", [(0, 240, False), (0, 77, False), (3, 240, False), (0, 256, True)]
)
def test_masked_float_atomic_add(dev, rng, shift, count, skip_thirds, dtype):
    """An atomic add leaves masked-off neighbours alone, at odd addresses and with masks that split a pair."""
    N, programs = 256, 3
    x = rng.integers(1, 20, (programs, N)).astype(dtype)
    want = rng.integers(-50, 50, N + 8).astype(dtype)
    out = dev.put(want)
    masked_accumulate[(programs,)](dev.put(x), out, shift, count, N, skip_thirds, num_warps=1)
    live = [i for i in range(count) if not (skip_thirds and i % 3 == 0)]
    want[shift:][live] += x.sum(0)[live]
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def through_scratch(X, Scratch, Out, rounds, N: tl.constexpr, STAGES: tl.constexpr):
    i = tl.arange(0, N)
    at = i[:, None] * N + i[None, :]
    x = tl.load(X + at)
    for _ in tl.range(rounds, num_stages=STAGES):
        tl.store(Scratch + at, x)
        tl.debug_barrier()
        x = 2 * x + tl.load(Scratch + (N - 1 - i[:, None]) * N + i[None, :]) + i[:, None]
        tl.debug_barrier()
    tl.store(Out + at, x)


@pytest.mark.parametrize("stages", [1, 3])
@pytest.mark.parametrize("num_warps", [1, 4, 8])
def test_store_barrier_load(dev, rng, num_warps, stages):
    """A load after a barrier sees what other threads stored before it, and is not prefetched across it."""
    N, rounds = 32, 4
    x = rng.integers(-9, 10, (N, N)).astype(np.float32)
    scratch, out = dev.put(np.full_like(x, np.nan)), dev.put(np.full_like(x, np.nan))
    through_scratch[(1,)](dev.put(x), scratch, out, rounds, N, stages, num_warps=num_warps)
    for _ in range(rounds):
        x = 2 * x + x[::-1] + np.arange(N)[:, None]
    assert_array_equal(dev.get(out), x)


@pytest.mark.parametrize("queues, width, num_warps", [(3, 5, 2), (2, 1, 8), (64, 16, 8), (40, 24, 4), (256, 2, 1)])
def test_atomic_results_of_other_shapes(dev, queues, width, num_warps):
    test_atomic_result_reaches_every_thread(dev, queues, width, num_warps)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
@pytest.mark.parametrize("shift, count, skip_thirds", [(1, 255, True), (2, 1, False), (4, 0, False), (0, 250, False)])
def test_masked_atomic_add_elsewhere(dev, rng, shift, count, skip_thirds, dtype):
    test_masked_float_atomic_add(dev, rng, shift, count, skip_thirds, dtype)


@tilewright.jit
def drain(Next, Jobs, Done, jobs, N: tl.constexpr):
    i = tl.arange(0, N)
    job = tl.atomic_add(Next, 1)
    while job < jobs:
        tl.atomic_add(Done + job * N + i, tl.load(Jobs + job * N + i))
        job = tl.atomic_add(Next, 1)


@pytest.mark.parametrize("N, num_warps", [(256, 8), (5, 4), (70, 1)])
def test_scalar_atomic_steers_a_loop(dev, rng, N, num_warps):
    """Every thread sees each ticket, and none sees the next one early."""
    jobs, programs = rng.integers(1, 99, (11, N)).astype(np.int32), 3
    counter, done = dev.put(np.zeros(1, np.int32)), dev.put(np.zeros_like(jobs))
    drain[(programs,)](counter, dev.put(jobs), done, len(jobs), N, num_warps=num_warps)
    assert_array_equal(dev.get(done), jobs)
    assert_array_equal(dev.get(counter), [len(jobs) + programs])


@tilewright.jit
def add_under_a_lock(Lock, X, Total, N: tl.constexpr):
    i = tl.arange(0, N)
    while tl.atomic_cas(Lock, 0, 1) == 1:
        pass
    tl.store(Total + i, tl.load(Total + i) + tl.load(X + tl.program_id(0) * N + i))
    tl.atomic_xchg(Lock, 0)


@pytest.mark.parametrize("N, num_warps", [(512, 8), (33, 2)])
def test_a_lock_covers_every_thread(dev, rng, N, num_warps):
    x = rng.integers(1, 99, (24, N)).astype(np.float32)
    total = dev.put(np.zeros(N, np.float32))
    add_under_a_lock[(len(x),)](dev.put(np.zeros(1, np.int32)), dev.put(x), total, N, num_warps=num_warps)
    assert_array_equal(dev.get(total), x.sum(0))


@pytest.mark.parametrize("N, rounds, num_warps, stages", [(7, 3, 2, 2), (48, 1, 4, 4), (64, 5, 8, 5), (20, 0, 4, 3)])
def test_store_barrier_load_of_other_shapes(dev, rng, N, rounds, num_warps, stages):
    x = rng.integers(-9, 10, (N, N)).astype(np.int32)
    scratch, out = dev.put(np.full_like(x, -1)), dev.put(np.full_like(x, -1))
    through_scratch[(1,)](dev.put(x), scratch, out, rounds, N, stages, num_warps=num_warps)
    for _ in range(rounds):
        x = 2 * x + x[::-1] + np.arange(N)[:, None]
    assert_array_equal(dev.get(out), x)
