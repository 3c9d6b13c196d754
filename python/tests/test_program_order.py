"""A program's accesses through one argument happen in the order written, whichever threads make them."""

import numpy as np
import pytest
from assembly import count_barriers
from features import warp_size
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl

warps = pytest.mark.parametrize("num_warps", [1, 4, 16])


@tw.jit
def mirror(X, Out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(X + i, tl.load(X + i) * 2)
    tl.store(X + i, tl.load(X + (N - 1 - i)) + i)
    tl.store(X + 3, -1)
    tl.store(Out + i, tl.load(X + i) + tl.load(X + N - 1))


@warps
@pytest.mark.parametrize("n", [8, 176, 2048])
def test_loads_and_stores_alternate(dev, rng, n, num_warps):
    x = rng.integers(0, 100, n, np.int32)
    buffer, out = dev.put(x), dev.put(np.zeros_like(x))
    mirror[(1,)](buffer, out, n, num_warps=num_warps)
    want = 2 * x[::-1] + np.arange(n)
    want[3] = -1
    assert_array_equal(dev.get(buffer), want)
    assert_array_equal(dev.get(out), want + want[-1])


@tw.jit
def slide(X, steps, N: tl.constexpr, STEP: tl.constexpr):
    p = X + tl.arange(0, N)
    for _ in range(steps):
        tl.store(p, tl.load(p) * 3 + 1)
        p += STEP


@warps
@pytest.mark.parametrize("step", [0, 1, 256, 511, 512, 1024])
def test_a_window_that_slides(dev, rng, step, num_warps):
    n, steps = 512, 5
    x = rng.integers(0, 100, n + steps * step, np.int32)
    buffer = dev.put(x)
    kernel = slide[(1,)](buffer, steps, n, step, num_warps=num_warps)
    for at in np.arange(steps) * step:
        x[at : at + n] = x[at : at + n] * 3 + 1
    assert_array_equal(dev.get(buffer), x)
    is_held_twice = num_warps * warp_size() > n
    assert (count_barriers(kernel) > 0) == (0 < step < n or is_held_twice)


@tw.jit
def two_sweeps(X, cols, BLOCK: tl.constexpr):
    row = X + tl.program_id(0).to(tl.int64) * cols
    for start in range(0, cols, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(row + at, tl.load(row + at, at < cols) + 1, at < cols)
    for start in range(0, cols, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(row + at, tl.load(row + at, at < cols) * 2, at < cols)


def test_a_thread_that_reads_only_what_it_wrote_pays_nothing(dev, rng):
    x = rng.integers(0, 100, (3, 2608), np.int32)
    buffer = dev.put(x)
    kernel = two_sweeps[(3,)](buffer, x.shape[1], 1024)
    assert_array_equal(dev.get(buffer), (x + 1) * 2)
    assert count_barriers(kernel) == 0


@tw.jit
def power(X, rounds, N: tl.constexpr):
    i = tl.arange(0, N)
    at = i[:, None] * N + i[None, :]
    for _ in range(rounds):
        tl.store(X + at, tl.dot(tl.load(X + at), tl.load(X + at.T)) % 5)


@warps
@pytest.mark.parametrize("n", [16, 64])
def test_copies_for_a_dot_see_earlier_stores(dev, rng, n, num_warps):
    x = rng.integers(0, 5, (n, n))
    buffer = dev.put(x.astype(np.float16))
    power[(1,)](buffer, 3, n, num_warps=num_warps)
    for _ in range(3):
        x = x @ x.T % 5
    assert_array_equal(dev.get(buffer), x)


@tw.jit
def chosen(A, B, Out, second, N: tl.constexpr):
    i = tl.arange(0, N)
    p = A
    if second:
        p = B
    tl.store(p + i, i)
    tl.store(Out + i, tl.load(B + (N - 1 - i)))


@warps
def test_a_pointer_chosen_at_run_time(dev, num_warps):
    a, b, out = (dev.put(np.full(512, -1, np.int32)) for _ in range(3))
    chosen[(1,)](a, b, out, True, 512, num_warps=num_warps)
    assert_array_equal(dev.get(out), np.arange(512)[::-1])
