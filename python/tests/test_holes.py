"""Tiles whose extents are no powers of two: no hole may reach a result or memory."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from numpy.testing import assert_allclose, assert_array_equal

import tilewright as tw
import tilewright.language as tl

GUARD = 64


def guarded(dev, size, dtype, fill):
    """Room for `size` elements, and more that the kernel must leave alone."""
    return dev.put(np.full(size + GUARD, fill, dtype))


def unguard(dev, buffer, shape, fill):
    flat = dev.get(buffer)
    assert_array_equal(flat[-GUARD:], fill)
    return flat[:-GUARD].reshape(shape)


@tw.jit
def softmax(X, Out, ROWS: tl.constexpr, COLS: tl.constexpr):
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]) * COLS + tl.arange(0, COLS)[None, :]
    x = tl.load(X + at)
    e = tl.exp(x - tl.max(x, 1)[:, None])
    tl.store(Out + at, e / tl.sum(e, 1)[:, None])


@pytest.mark.parametrize("num_warps", [1, 4, 8])
@pytest.mark.parametrize("rows, cols", [(1, 176), (128, 176), (5, 3), (3, 1025)])
def test_softmax(dev, rng, rows, cols, num_warps):
    x = rng.standard_normal((2 * rows, cols), np.float32) - 50
    out = guarded(dev, x.size, np.float32, -1)
    softmax[(2,)](dev.put(x), out, rows, cols, num_warps=num_warps)
    e = np.exp(x.astype(float))
    assert_allclose(unguard(dev, out, x.shape, -1), e / e.sum(1, keepdims=True), rtol=1e-5)


@tw.jit
def grid_of(ROWS: tl.constexpr, COLS: tl.constexpr, TRANSPOSED: tl.constexpr):
    r, c = tl.arange(0, ROWS)[:, None], tl.arange(0, COLS)[None, :]
    return r + c * ROWS if TRANSPOSED else r * COLS + c


@tw.jit
def products(A, B, Out, trips, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, TA: tl.constexpr, TB: tl.constexpr):
    acc = tl.zeros((M, N), Out.dtype.element_ty)
    for t in range(trips):
        a, b = tl.load(A + t * M * K + grid_of(M, K, TA)), tl.load(B + t * K * N + grid_of(K, N, TB))
        acc = tl.dot(a, b, acc, out_dtype=Out.dtype.element_ty)
    tl.store(Out + grid_of(M, N, False), acc)


def check_products(dev, rng, shape, dtype, transposed, trips=3, **options):
    M, N, K = shape
    a, b = rng.integers(-3, 4, (trips, M, K)), rng.integers(-3, 4, (trips, K, N))
    stored = [np.ascontiguousarray(x.swapaxes(1, 2) if t else x).astype(dtype) for x, t in zip((a, b), transposed)]
    out = guarded(dev, M * N, np.int32 if dtype is np.int8 else np.float32, -7777)
    kernel = products[(1,)](*map(dev.put, stored), out, trips, M, N, K, *transposed, **options)
    assert_array_equal(unguard(dev, out, (M, N), -7777), (a @ b).sum(0))
    return kernel


@pytest.mark.parametrize("num_warps", [4, 8])
@pytest.mark.parametrize("transposed", [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize("dtype", [bfloat16, np.float32, float8_e4m3fn, np.int8])
def test_192x80x72_dot(dev, rng, dtype, transposed, num_warps):
    check_products(dev, rng, (192, 80, 72), dtype, transposed, num_warps=num_warps)


@pytest.mark.parametrize("num_warps", [1, 4, 16])
@pytest.mark.parametrize("transposed", [(False, False), (True, True)])
@pytest.mark.parametrize("shape", [(7, 13, 5), (70, 73, 17), (64, 8, 16), (33, 24, 40), (1, 1, 9), (100, 12, 48)])
def test_odd_dots(dev, rng, shape, transposed, num_warps):
    check_products(dev, rng, shape, np.float16, transposed, num_warps=num_warps)


def test_holes_take_no_memory_and_no_instructions(rng, dev, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_90a")
    kernel = check_products(dev, rng, (192, 80, 80), bfloat16, (False, True), num_stages=2)
    assert kernel.metadata.shared < 2 * (192 + 80) * 80 * 2 + 1024
    assert kernel.asm["ptx"].count("m64n80k16") == kernel.asm["ptx"].count("wgmma.mma_async") == 3 * 5


@tw.jit
def chain(Q, K, V, Out, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    scores = tl.dot(tl.load(Q + grid_of(M, D, False)), tl.load(K + grid_of(N, D, False)).T)
    # A hole is 0 here, and would be infinite after the division.
    weights = (48 / (scores + 0.0)).to(tl.float16)
    tl.store(Out + grid_of(M, D, False), tl.dot(weights, tl.load(V + grid_of(N, D, False))))


@pytest.mark.parametrize("num_warps", [2, 4, 8])
@pytest.mark.parametrize("M, N, D", [(64, 44, 24), (80, 21, 48), (20, 50, 16)])
def test_holes_of_a_computed_operand_are_zero(dev, rng, M, N, D, num_warps):
    q, k = np.zeros((M, D)), np.zeros((N, D))
    q[:, -1], k[:, -1] = rng.choice([1, 2, 3], M), rng.choice([-2, 1, 4], N)
    v = rng.integers(-3, 4, (N, D))
    out = guarded(dev, M * D, np.float32, -7777)
    chain[(1,)](*(dev.put(x.astype(np.float16)) for x in (q, k, v)), out, M, N, D, num_warps=num_warps)
    assert_allclose(unguard(dev, out, (M, D), -7777), 48 / (q @ k.T) @ v, atol=1e-3)
