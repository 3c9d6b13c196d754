"""Loops whose loads are issued ahead of their use. Inputs are small whole numbers, so results are exact."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def tile_products(A, B, Out, trips, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    a = A + m[:, None] * K + k[None, :]
    b = B + k[:, None] * N + n[None, :]
    acc = tl.zeros((M, N), tl.float32)
    for _ in range(trips):
        acc = tl.dot(tl.load(a), tl.load(b), acc)
        a += M * K
        b += K * N
    tl.store(Out + m[:, None] * N + n[None, :], acc)


@pytest.mark.parametrize("num_warps, num_stages", [(4, 2), (4, 4), (2, 3)])
@pytest.mark.parametrize("trips", [0, 1, 2, 3, 6])
def test_fewer_trips_than_stages(dev, rng, trips, num_warps, num_stages):
    """A dot loop runs exactly its trip count, even when that is zero or less than the pipeline's depth."""
    M, N, K = 64, 32, 32
    a = rng.integers(-3, 4, (trips + 1, M, K)).astype(np.float16)
    b = rng.integers(-3, 4, (trips + 1, K, N)).astype(np.float16)
    a[trips] = b[trips] = np.nan
    out = dev.put(np.full((M, N), np.nan, np.float32))
    tile_products[(1,)](dev.put(a), dev.put(b), out, trips, M, N, K, num_warps=num_warps, num_stages=num_stages)
    assert_array_equal(dev.get(out), (a[:trips].astype(float) @ b[:trips].astype(float)).sum(0))


@tilewright.jit
def paged_product(A, B, Pages, Rows, Out, count, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    acc = tl.zeros((M, N), tl.float32)
    for i in range(count):
        page = tl.load(Pages + i)
        rows = tl.load(Rows + page * K + k)
        b = tl.load(B + rows[:, None] * N + n[None, :], mask=rows[:, None] >= 0, other=0.0)
        acc += tl.dot(tl.load(A + (i * M + m[:, None]) * K + k[None, :]), b)
    tl.store(Out + m[:, None] * N + n[None, :], acc)


@pytest.mark.parametrize("num_stages", [1, 2, 3, 5])
@pytest.mark.parametrize("count", [2, 7])
def test_two_levels_of_indirection(dev, rng, count, num_stages):
    """A dot operand whose address and mask come from two earlier loads belongs to the right iteration."""
    M, N, K = 64, 32, 16
    a = rng.integers(-3, 4, (count, M, K)).astype(np.float16)
    b = rng.integers(-3, 4, (40, N)).astype(np.float16)
    pages = rng.permutation(9)[:count].astype(np.int32)
    rows = rng.integers(-8, 40, (9, K)).astype(np.int32)
    out = dev.put(np.full((M, N), np.nan, np.float32))
    paged_product[(1,)](
        dev.put(a), dev.put(b), dev.put(pages), dev.put(rows), out, count, M, N, K, num_stages=num_stages
    )
    picked = np.where(rows[pages][..., None] >= 0, b[rows[pages]], 0).astype(float)
    assert_array_equal(dev.get(out), (a.astype(float) @ picked).sum(0))


@tilewright.jit
def countdown(A, B, Out, first, stop, STEP: tl.constexpr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    acc = tl.full((M, N), 1.0, tl.float32)
    for t in range(first, stop, STEP):
        a = tl.load(A + (t * M + m[:, None]) * K + k[None, :])
        b = tl.load(B + (t * K + k[:, None]) * N + n[None, :])
        acc = tl.dot(a, b, acc * 2)
    tl.store(Out + m[:, None] * N + n[None, :], acc)


@pytest.mark.parametrize("num_stages", [1, 3])
@pytest.mark.parametrize("first, stop, step", [(5, -1, -1), (7, 0, -3), (6, 0, -3), (2, 2, -1), (2, 5, -3)])
def test_negative_step(dev, rng, first, stop, step, num_stages):
    """A loop with a constant negative step visits what Python's range visits, in the same order."""
    M, N, K = 64, 16, 16
    a = rng.integers(-3, 4, (8, M, K)).astype(np.float16)
    b = rng.integers(-3, 4, (8, K, N)).astype(np.float16)
    out = dev.put(np.full((M, N), np.nan, np.float32))
    countdown[(1,)](dev.put(a), dev.put(b), out, first, stop, step, M, N, K, num_stages=num_stages)
    want = np.ones((M, N))
    for t in range(first, stop, step):
        want = 2 * want + a[t].astype(float) @ b[t].astype(float)
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def linear_backward(Grad, X, Weight, Bias, rows, R: tl.constexpr, D: tl.constexpr, SUM_FIRST: tl.constexpr):
    r, d = tl.arange(0, R), tl.arange(0, D)
    weight = tl.zeros((D, D), tl.float32)
    bias = tl.zeros((D,), tl.float32)
    for top in range(0, rows, R):
        at = (top + r[:, None]) * D + d[None, :]
        inside = top + r[:, None] < rows
        grad = tl.load(Grad + at, mask=inside, other=0.0)
        x = tl.load(X + at, mask=inside, other=0.0)
        if SUM_FIRST:
            bias += tl.sum(grad.to(tl.float32), 0)
        weight = tl.dot(tl.trans(grad), x, weight)
        if not SUM_FIRST:
            bias += tl.sum(grad.to(tl.float32), 0)
    tl.store(Weight + d[:, None] * D + d[None, :], weight)
    tl.store(Bias + d, bias)


@pytest.mark.parametrize("num_stages", [1, 2, 3])
@pytest.mark.parametrize("sum_first", [False, True])
def test_tile_feeds_dot_and_sum(dev, rng, sum_first, num_stages):
    """A prefetched tile stays intact until both its transposed dot and its reduction have read it."""
    rows, R, D = 170, 32, 64
    grad, x = rng.integers(-3, 4, (2, rows, D)).astype(np.float16)
    weight, bias = dev.put(np.full((D, D), np.nan, np.float32)), dev.put(np.full(D, np.nan, np.float32))
    linear_backward[(1,)](dev.put(grad), dev.put(x), weight, bias, rows, R, D, sum_first, num_stages=num_stages)
    assert_array_equal(dev.get(weight), grad.astype(float).T @ x.astype(float))
    assert_array_equal(dev.get(bias), grad.astype(float).sum(0))


@pytest.mark.parametrize("trips", [-2, 0, 1, 4])
@pytest.mark.parametrize(
    "M, N, K, num_warps, num_stages", [(128, 64, 64, 8, 5), (72, 40, 24, 4, 3), (16, 16, 16, 1, 6)]
)
def test_short_loops_of_other_shapes(dev, rng, M, N, K, trips, num_warps, num_stages):
    real = max(trips, 0)
    a, b = (rng.integers(-3, 4, (real + 1, *shape)).astype(np.float16) for shape in [(M, K), (K, N)])
    a[real] = b[real] = np.nan
    out = dev.put(np.full((M, N), np.nan, np.float32))
    tile_products[(1,)](dev.put(a), dev.put(b), out, trips, M, N, K, num_warps=num_warps, num_stages=num_stages)
    assert_array_equal(dev.get(out), (a[:real].astype(float) @ b[:real].astype(float)).sum(0))


@pytest.mark.parametrize("count, num_stages", [(1, 4), (3, 4), (4, 3), (9, 6)])
def test_indirection_at_other_depths(dev, rng, count, num_stages):
    test_two_levels_of_indirection(dev, rng, count, num_stages)


@tilewright.jit
def linked_products(A, B, Next, Out, count, M: tl.constexpr, UNROLL: tl.constexpr):
    at = tl.arange(0, M)[:, None] * M + tl.arange(0, M)[None, :]
    acc, previous, link = tl.zeros((M, M), tl.float32), tl.load(B + at), 0
    for i in tl.range(count, loop_unroll_factor=UNROLL):
        link = tl.load(Next + link)
        a = tl.load(A + link * M * M + at)
        acc = tl.dot(a, previous, acc)
        if i % 3 == 1:
            acc = -acc
        previous = a
    tl.store(Out + at, acc)


@pytest.mark.parametrize("count", [0, 2, 7])
@pytest.mark.parametrize("M, unroll, num_stages", [(64, 1, 3), (64, 2, 4), (24, 3, 2)])
def test_an_address_and_an_operand_are_carried(dev, rng, M, unroll, num_stages, count):
    a, b = (rng.integers(-3, 4, shape).astype(np.float16) for shape in [(5, M, M), (M, M)])
    links, out = np.array([3, 4, 0, 1, 2], np.int32), dev.put(np.full((M, M), np.nan, np.float32))
    linked_products[(1,)](dev.put(a), dev.put(b), dev.put(links), out, count, M, unroll, num_stages=num_stages)
    want, previous, link = np.zeros((M, M)), b, 0
    for i in range(count):
        link = links[link]
        want, previous = (want + a[link].astype(float) @ previous) * (-1 if i % 3 == 1 else 1), a[link]
    assert_array_equal(dev.get(out), want)


@pytest.mark.parametrize("num_stages", [2, 5])
@pytest.mark.parametrize("first, stop, step", [(7, -1, -2), (1, 0, -7), (0, -1, -1), (7, -1, -8), (1, 8, 3)])
def test_other_steps(dev, rng, first, stop, step, num_stages):
    test_negative_step(dev, rng, first, stop, step, num_stages)


@pytest.mark.parametrize("sum_first", [False, True])
@pytest.mark.parametrize(
    "rows, R, D, num_warps, num_stages", [(320, 64, 128, 8, 4), (50, 24, 48, 4, 3), (16, 16, 16, 1, 5)]
)
def test_dot_and_sum_of_other_shapes(dev, rng, rows, R, D, num_warps, num_stages, sum_first):
    grad, x = rng.integers(-3, 4, (2, rows, D)).astype(np.float16)
    weight, bias = dev.put(np.full((D, D), np.nan, np.float32)), dev.put(np.full(D, np.nan, np.float32))
    options = {"num_warps": num_warps, "num_stages": num_stages}
    linear_backward[(1,)](dev.put(grad), dev.put(x), weight, bias, rows, R, D, sum_first, **options)
    assert_array_equal(dev.get(weight), grad.astype(float).T @ x.astype(float))
    assert_array_equal(dev.get(bias), grad.astype(float).sum(0))
