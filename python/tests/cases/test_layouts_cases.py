"""Tiles that change shape or role on the way into or out of a dot. Inputs are whole numbers, so results are exact."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def grid_of(ROWS: tl.constexpr, COLS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLS + tl.arange(0, COLS)[None, :]


@tilewright.jit
def transposed_chain(Q, K, V, Out, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    scores = tl.dot(tl.load(Q + grid_of(M, D)), tl.trans(tl.load(K + grid_of(N, D))))
    tl.store(Out + grid_of(N, D), tl.dot(tl.trans(scores.to(tl.float16)), tl.load(V + grid_of(M, D))))


@pytest.mark.parametrize("num_warps", [1, 4, 8])
@pytest.mark.parametrize("M, N, D", [(16, 16, 16), (64, 64, 32), (32, 64, 16)])
def test_transposed_dot_feeds_a_dot(dev, rng, M, N, D, num_warps):
    """The transpose of a dot's result is a valid left operand, also when there are more warps than work."""
    q, k, v = (rng.integers(-3, 4, (rows, D)).astype(float) for rows in (M, N, M))
    out = dev.put(np.full((N, D), np.nan, np.float32))
    transposed_chain[(1,)](*(dev.put(x.astype(np.float16)) for x in (q, k, v)), out, M, N, D, num_warps=num_warps)
    assert_array_equal(dev.get(out), (q @ k.T).T @ v)


@tilewright.jit
def split_product(A, B, Out, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, HALVES: tl.constexpr):
    product = tl.dot(tl.load(A + grid_of(M, K)), tl.load(B + grid_of(K, N)))
    if HALVES:
        pairs = tl.permute(tl.reshape(product, (M, 2, N // 2)), (0, 2, 1))
    else:
        pairs = tl.reshape(product, (M, N // 2, 2))
    first, second = tl.split(pairs)
    tl.store(Out + grid_of(M, N), tl.reshape(tl.join(first * second, first - second), (M, N)))


@pytest.mark.parametrize("halves", [False, True])
@pytest.mark.parametrize("M, N, num_warps", [(16, 16, 4), (32, 64, 2), (64, 64, 4), (64, 32, 8)])
def test_reshape_permute_and_split_of_a_dot(dev, rng, M, N, num_warps, halves):
    """A dot's result keeps its row-major element order through reshape, permute, split and join."""
    K = 16
    a, b = rng.integers(-3, 4, (M, K)), rng.integers(-3, 4, (K, N))
    out = dev.put(np.full((M, N), np.nan, np.float32))
    split_product[(1,)](
        dev.put(a.astype(np.float16)), dev.put(b.astype(np.float16)), out, M, N, K, halves, num_warps=num_warps
    )
    product = a @ b
    first, second = np.hsplit(product, 2) if halves else (product[:, ::2], product[:, 1::2])
    assert_array_equal(dev.get(out), np.stack([first * second, first - second], -1).reshape(M, N))


@tilewright.jit
def int8_chain(A, B, C, Start, Out, M: tl.constexpr, D: tl.constexpr, TRANSPOSED: tl.constexpr):
    wide = tl.dot(tl.load(A + grid_of(M, D)), tl.load(B + grid_of(D, D)), out_dtype=tl.int32)
    narrow = tl.minimum(tl.maximum(wide >> 9, -128), 127).to(tl.int8)
    c = tl.load(C + grid_of(D, D))
    if TRANSPOSED:
        c = tl.trans(c)
    tl.store(Out + grid_of(M, D), tl.dot(narrow, c, tl.load(Start + grid_of(M, D)), out_dtype=tl.int32))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("M, D, num_warps", [(16, 32, 1), (32, 32, 4), (64, 64, 4)])
def test_chained_int8_dots(dev, rng, M, D, num_warps, transposed):
    """A requantised int8 dot feeds a second one, whose int32 accumulator stays exact beyond 2**24."""
    a, b, c = (rng.integers(-128, 128, (rows, D)) for rows in (M, D, D))
    start = rng.integers(-(2**30), 2**30, (M, D)).astype(np.int32)
    out = dev.put(np.full((M, D), -(2**31), np.int32))
    operands = [dev.put(x.astype(np.int8)) for x in (a, b, c)]
    int8_chain[(1,)](*operands, dev.put(start), out, M, D, transposed, num_warps=num_warps)
    assert_array_equal(dev.get(out), start + np.clip((a @ b) >> 9, -128, 127) @ (c.T if transposed else c))


@pytest.mark.parametrize(
    "M, N, D, num_warps", [(128, 64, 64, 8), (16, 128, 16, 2), (48, 80, 24, 4), (7, 13, 5, 4), (64, 16, 48, 16)]
)
def test_transposed_dots_of_other_shapes(dev, rng, M, N, D, num_warps):
    test_transposed_dot_feeds_a_dot(dev, rng, M, N, D, num_warps)


@pytest.mark.parametrize("halves", [False, True])
@pytest.mark.parametrize("M, N, num_warps", [(128, 128, 8), (64, 2, 4), (24, 48, 4), (7, 10, 1), (192, 32, 4)])
def test_split_dots_of_other_shapes(dev, rng, M, N, num_warps, halves):
    test_reshape_permute_and_split_of_a_dot(dev, rng, M, N, num_warps, halves)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("M, D, num_warps", [(128, 128, 8), (64, 32, 8), (72, 96, 4), (5, 20, 2)])
def test_int8_chains_of_other_shapes(dev, rng, M, D, num_warps, transposed):
    test_chained_int8_dots(dev, rng, M, D, num_warps, transposed)


@tilewright.jit
def result_on_both_sides(A, B, Out, M: tl.constexpr):
    a = tl.load(A + grid_of(M, M))
    square = tl.dot(a, tl.load(B + grid_of(M, M))).to(a.dtype)
    tl.store(Out + grid_of(M, M), tl.dot(square, square) + tl.dot(a, square.T))


@pytest.mark.parametrize("M, dtype, num_warps", [(64, "float16", 4), (32, "float32", 8), (24, "float16", 2)])
def test_a_dot_feeds_both_operands(dev, rng, M, dtype, num_warps):
    a, b = rng.integers(-2, 3, (2, M, M))
    out = dev.put(np.full((M, M), np.nan, np.float32))
    result_on_both_sides[(1,)](dev.put(a.astype(dtype)), dev.put(b.astype(dtype)), out, M, num_warps=num_warps)
    assert_array_equal(dev.get(out), a @ b @ a @ b + a @ (a @ b).T)
