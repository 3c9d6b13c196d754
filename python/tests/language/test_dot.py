"""Matrix products, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


@tilewright.jit
def product(A, B, C, LEFT: tl.constexpr, RIGHT: tl.constexpr, PRECISION: tl.constexpr, IMPRECISE: tl.constexpr):
    a, b, c = read(A, LEFT), read(B, RIGHT), read(C, LEFT[:-1] + RIGHT[-1:])
    write(C, [tl.dot(a, b, c, input_precision=PRECISION, max_num_imprecise_acc=IMPRECISE, out_dtype=c.dtype)])


def multiply(dev, a, b, c, precision=None, imprecise=None, num_warps=4):
    out = dev.put(c)
    product[(1,)](dev.put(a), dev.put(b), out, a.shape, b.shape, precision, imprecise, num_warps=num_warps)
    return dev.get(out)


def check_exact(dev, rng, batch, m, n, k, types, **options):
    a, b, c = (rng.integers(-3, 4, (*batch, *shape)) for shape in [(m, k), (k, n), (m, n)])
    got = multiply(dev, *(x.astype(dtype) for x, dtype in zip((a, b, c), types, strict=True)), **options)
    assert_array_equal(got, a @ b + c)


@pytest.mark.parametrize("m, n, k", [(64, 64, 64), (16, 8, 32), (7, 13, 5)])
@pytest.mark.parametrize(
    "types",
    [
        (np.float16, np.float16, np.float32),
        (np.float16, np.float16, np.float16),
        (BF16, BF16, np.float32),
        (np.float32, np.float32, np.float32),
        (np.float64, np.float64, np.float64),
        (np.int8, np.int8, np.int32),
        (E4M3, E4M3, np.float32),
        (E5M2, E4M3, np.float32),
        (E5M2, E5M2, np.float16),
    ],
    ids=lambda types: "-".join(np.dtype(dtype).name for dtype in types),
)
def test_types(dev, rng, types, m, n, k):
    check_exact(dev, rng, (), m, n, k, types)


@pytest.mark.parametrize(
    "batch, m, n, k, num_warps",
    [
        ((), 128, 128, 32, 8),
        ((), 192, 80, 72, 4),
        ((), 32, 32, 16, 1),
        ((), 16, 16, 16, 8),
        ((), 1, 1, 1, 2),
        ((), 1, 64, 128, 4),
        ((4,), 16, 32, 16, 4),
        ((3,), 20, 9, 24, 2),
    ],
)
def test_shapes(dev, rng, batch, m, n, k, num_warps):
    check_exact(dev, rng, batch, m, n, k, (np.float16, np.float16, np.float32), num_warps=num_warps)


@pytest.mark.parametrize(
    "precision, tolerance", [("ieee", 2e-5), ("tf32x3", 5e-5), ("tf32", 5e-2), ("bf16x3", 3e-4), ("bf16x6", 2e-5)]
)
@pytest.mark.parametrize("m, n, k", [(64, 32, 32), (10, 24, 20)])
def test_float32_precision(dev, rng, precision, tolerance, m, n, k):
    a, b, c = (rng.normal(size=shape).astype(np.float32) for shape in [(m, k), (k, n), (m, n)])
    assert_allclose(multiply(dev, a, b, c, precision), a.astype(float) @ b + c, rtol=0, atol=tolerance)


@pytest.mark.parametrize("precision", ["tf32x3", "bf16x3", "bf16x6"])
@pytest.mark.parametrize("batch, m, n, k, num_warps", [((), 128, 64, 32, 8), ((), 7, 13, 5, 1), ((3,), 16, 24, 40, 4)])
def test_split_precisions_keep_low_bits_and_infinities(dev, rng, precision, batch, m, n, k, num_warps):
    a = rng.integers(2**13, 2**14, (*batch, m, k)).astype(np.float32)
    b, c = (rng.integers(1, 4, (*batch, *shape)).astype(np.float32) for shape in [(k, n), (m, n)])
    a[..., 0, 0], a[..., 1, 1], a[..., 2, 2] = np.inf, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        want = (a[..., None] * b[..., None, :, :]).sum(-2) + c
    assert_array_equal(multiply(dev, a, b, c, precision, num_warps=num_warps), want)


def test_limited_imprecise_accumulation_keeps_small_terms(dev, rng):
    a, b = rng.integers(-3, 4, (2, 64, 64))
    c = np.full((64, 64), 2.0**20, np.float32)
    assert_array_equal(multiply(dev, a.astype(E4M3), b.astype(E4M3), c, imprecise=32), a @ b + c)


@tilewright.jit
def gram_chain(A, B, Out, M: tl.constexpr, K: tl.constexpr):
    a, b = read(A, (M, K)), read(B, (M, K))
    scores = tl.dot(a, b.T)
    write(Out, (tl.dot(scores.to(a.dtype), b), tl.dot(tl.trans(a), b), tl.max(scores, 1)))


@pytest.mark.parametrize("m, k, num_warps", [(64, 32, 4), (16, 16, 2), (24, 40, 4)])
def test_transposed_and_chained_operands(dev, rng, m, k, num_warps):
    a, b = rng.integers(-3, 4, (2, m, k))
    want = np.concatenate([(a @ b.T @ b).ravel(), (a.T @ b).ravel(), (a @ b.T).max(1)])
    out = dev.put(np.full(want.shape, np.nan, np.float32))
    gram_chain[(1,)](dev.put(a.astype(np.float16)), dev.put(b.astype(np.float16)), out, m, k, num_warps=num_warps)
    assert_array_equal(dev.get(out), want)
