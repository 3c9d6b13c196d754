"""Branches, returns and while loops round tensors."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def normalise_rows(X, Lengths, Out, N: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, N)
    x = tl.load(X + row * N + i)
    length = tl.load(Lengths + row)
    if length == 0:
        return
    peak = tl.max(tl.where(i < length, x, -1000), 0)
    if length < N:
        if peak < 0:
            tl.store(Out + row * N, peak)
            return
        x = tl.where(i < length, x, 0)
    tl.store(Out + row * N + i, x - peak)


@pytest.mark.parametrize("num_warps", [1, 4])
def test_early_returns(dev, rng, num_warps):
    """A return at any depth of if ends that program alone, and values loaded before it survive past it."""
    N = 256
    lengths = np.array([0, N, 100, 70, N, 0], np.int32)
    x = rng.integers(-99, 100, (len(lengths), N)).astype(np.int32)
    x[3:5] -= 200
    want = np.full_like(x, 7777)
    out = dev.put(want)
    normalise_rows[(len(lengths),)](dev.put(x), dev.put(lengths), out, N, num_warps=num_warps)
    want[1] = x[1] - x[1].max()
    want[2] = np.where(np.arange(N) < 100, x[2], 0) - x[2, :100].max()
    want[3, 0] = x[3, :70].max()
    want[4] = x[4] - x[4].max()
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def product_plus_partials(A, B, Partials, Next, Out, tiles, M: tl.constexpr, N: tl.constexpr):
    m, n = tl.arange(0, M), tl.arange(0, N)
    at = m[:, None] * N + n[None, :]
    for tile in range(tiles):
        acc = tl.dot(tl.load(A + tile * M * N + at), tl.load(B + n[:, None] * N + n[None, :]))
        link = tl.load(Next + tile)
        while link >= 0:
            acc += tl.load(Partials + link * M * N + at)
            link = tl.load(Next + tiles + link)
        tl.store(Out + tile * M * N + at, acc)


@pytest.mark.parametrize("M, num_warps, num_stages", [(16, 1, 1), (64, 4, 1), (64, 4, 3), (32, 8, 2)])
def test_while_loop_carries_a_dot_result(dev, rng, M, num_warps, num_stages):
    """A dot's result passes through a data-dependent while loop of zero, one or several trips."""
    N, chains = 16, [[2, 0, 3], [], [1]]
    links = np.array([2, -1, 1] + [3, -1, 0, -1], np.int32)
    a, b = rng.integers(-3, 4, (3, M, N)).astype(np.float16), rng.integers(-3, 4, (N, N)).astype(np.float16)
    partials = rng.integers(-99, 100, (4, M, N)).astype(np.float32)
    out = dev.put(np.full((3, M, N), np.nan, np.float32))
    inputs = [dev.put(x) for x in (a, b, partials, links)]
    product_plus_partials[(1,)](*inputs, out, 3, M, N, num_warps=num_warps, num_stages=num_stages)
    assert_array_equal(dev.get(out), a.astype(float) @ b.astype(float) + [partials[c].sum(0) for c in chains])


@tilewright.jit
def tally(Votes, Counts, Out, MOST: tl.constexpr, N: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, N)
    count = tl.load(Counts + row)
    score = tl.zeros((N,), tl.int32)
    for j in tl.static_range(MOST):
        if j < count:
            vote = tl.load(Votes + row * MOST + j)
            if vote >= 0:
                score += (i == vote).to(tl.int32)
            else:
                score = tl.where(i < -vote, score * 2, score - 1)
    tl.store(Out + row * N + i, score)


@pytest.mark.parametrize("N, num_warps", [(16, 4), (256, 1)])
def test_unrolled_loop_with_runtime_guards(dev, rng, N, num_warps):
    """A tensor updated under nested ifs in an unrolled loop keeps its value on the paths not taken."""
    most = 5
    counts = np.arange(most + 1, dtype=np.int32)
    votes = rng.integers(-8, 12, (len(counts), most)).astype(np.int32)
    out = dev.put(np.full((len(counts), N), -999, np.int32))
    tally[(len(counts),)](dev.put(votes), dev.put(counts), out, most, N, num_warps=num_warps)
    want, i = np.zeros((len(counts), N), int), np.arange(N)
    for row, count in enumerate(counts):
        for vote in votes[row, :count]:
            want[row] = want[row] + (i == vote) if vote >= 0 else np.where(i < -vote, want[row] * 2, want[row] - 1)
    assert_array_equal(dev.get(out), want)


@pytest.mark.parametrize("num_warps", [2, 8, 16])
def test_early_returns_with_other_warps(dev, rng, num_warps):
    test_early_returns(dev, rng, num_warps)


@tilewright.jit
def first_large_sum(X, row, limit, STEPS: tl.constexpr, N: tl.constexpr):
    x = tl.load(X + row * N + tl.arange(0, N))
    for _ in tl.static_range(STEPS):
        if tl.sum(x) > limit:
            return x
        x = 2 * x + tl.max(x)
    return -x


@tilewright.jit
def call_in_a_loop(X, Out, rows, limit, N: tl.constexpr):
    for row in range(rows):
        tl.store(Out + row * N + tl.arange(0, N), first_large_sum(X, row, limit, 3, N))


@pytest.mark.parametrize("N, num_warps", [(256, 8), (37, 2)])
def test_a_callee_returns_early_between_reductions(dev, rng, N, num_warps):
    x = (rng.integers(0, 4, (5, N)) * [[0], [1], [5], [20], [200]]).astype(np.int32)
    out, limit = dev.put(np.full_like(x, -1)), 40 * N
    call_in_a_loop[(1,)](dev.put(x), out, len(x), limit, N, num_warps=num_warps)

    def model(row, steps=3):
        return -row if steps == 0 else row if row.sum() > limit else model(2 * row + row.max(), steps - 1)

    assert_array_equal(dev.get(out), [model(row) for row in x])


@pytest.mark.parametrize("M, num_warps, num_stages", [(128, 8, 3), (192, 4, 2), (7, 2, 4), (64, 16, 2)])
def test_while_loop_carries_other_dots(dev, rng, M, num_warps, num_stages):
    test_while_loop_carries_a_dot_result(dev, rng, M, num_warps, num_stages)


@pytest.mark.parametrize("N, num_warps", [(1, 1), (11, 2), (1000, 8)])
def test_guarded_updates_of_other_shapes(dev, rng, N, num_warps):
    test_unrolled_loop_with_runtime_guards(dev, rng, N, num_warps)
