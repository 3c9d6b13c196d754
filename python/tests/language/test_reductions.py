"""Reductions and scans, against NumPy. Inputs are small whole numbers, so results are exact in any order."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl

# Shape, axis and num_warps.
CASES = [
    ((1024,), 0, 4),
    ((176,), 0, 2),
    ((1,), 0, 4),
    ((16, 64), 1, 8),
    ((64, 16), 0, 4),
    ((7, 13), -1, 1),
    ((37, 12), 0, 4),
    ((3, 10, 8), 1, 2),
]
TYPES = [bool, np.int8, np.uint8, np.uint32, np.int64, np.float16, ml_dtypes.bfloat16, np.float64]


@tilewright.jit
def apply(X, Out, FUNCTION: tl.constexpr, SHAPE: tl.constexpr, AXIS: tl.constexpr):
    write(Out, FUNCTION(read(X, SHAPE), AXIS))


def check(dev, function, x, axis, want, num_warps=4):
    want = np.concatenate([np.ravel(part).astype(float) for part in want])
    out = dev.put(np.full_like(want, 7777))
    apply[(1,)](dev.put(x), out, function, x.shape, axis, num_warps=num_warps)
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def statistics(x, axis):
    low, where_low = tl.min(x, axis, return_indices=True)
    return (
        tl.sum(x, axis),
        tl.max(x, axis),
        x.min(axis),
        low,
        where_low,
        tl.argmax(x, axis),
        x - x.max(axis, keep_dims=True),
    )


def expected_statistics(x, axis):
    return [
        x.sum(axis),
        x.max(axis),
        x.min(axis),
        x.min(axis),
        x.argmin(axis),
        x.argmax(axis),
        x - x.max(axis, keepdims=True),
    ]


@pytest.mark.parametrize("shape, axis, num_warps", [*CASES, ((8, 32), None, 4), ((5, 6, 7), None, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_reductions_by_shape(dev, rng, shape, axis, num_warps, dtype):
    x = rng.integers(-40, -1, shape).astype(dtype)
    check(dev, statistics, x, axis, expected_statistics(x, axis), num_warps)


@tilewright.jit
def folds(x, axis):
    return tl.sum(x, axis), tl.max(x, axis), tl.min(x, axis), tl.argmin(x, axis), tl.cumsum(x, axis)


@pytest.mark.parametrize("dtype", TYPES)
def test_reductions_by_type(dev, rng, dtype):
    x = rng.integers(-4, 5, (6, 40))
    x = (x % 200 if dtype == np.uint32 else x).astype(dtype)
    a = x.astype(float)
    check(dev, folds, x, 1, [a.sum(1), a.max(1), a.min(1), a.argmin(1), a.cumsum(1)])


@tilewright.jit
def extremes(x, axis):
    return (tl.max(x, axis), tl.min(x, axis)) + tl.max(x, axis, return_indices=True)


def test_extremes_drop_nan(dev, rng):
    x = rng.integers(-9, 9, (4, 96)).astype(np.float32)
    x[:, ::5] = np.nan
    check(dev, extremes, x, 1, [np.nanmax(x, 1), np.nanmin(x, 1), np.nanmax(x, 1), np.nanargmax(x, 1)])


@tilewright.jit
def both(product_a, count_a, product_b, count_b):
    return product_a * product_b, count_a + count_b


@tilewright.jit
def larger(a, b):
    if a > b:
        return a
    return b


@tilewright.jit
def custom_folds(x, axis):
    pair = tl.reduce((tl.where(x < 0, -1, 1), x), axis, both)
    return pair + (tl.reduce(x, axis, combine_fn=larger), tl.xor_sum(x, axis), tl.reduce_or(x & -x, axis))


@pytest.mark.parametrize("shape, axis, num_warps", CASES)
def test_custom_reductions(dev, rng, shape, axis, num_warps):
    x = rng.integers(-99, 9, shape, np.int32)
    bits = [np.bitwise_xor.reduce(x, axis), np.bitwise_or.reduce(x & -x, axis)]
    check(dev, custom_folds, x, axis, [np.where(x < 0, -1, 1).prod(axis), x.sum(axis), x.max(axis), *bits], num_warps)


@tilewright.jit
def last_nonzero(earlier, later):
    return tl.where(later != 0, later, earlier)


@tilewright.jit
def scans(x, axis):
    sums = tl.cumsum(x, axis), x.cumsum(axis, reverse=True), tl.cumprod(tl.where(x < 0, -1.0, 1.0), axis)
    return sums + [tl.associative_scan(x, axis, last_nonzero, reverse) for reverse in (False, True)]


@pytest.mark.parametrize("shape, axis, num_warps", CASES)
def test_scans(dev, rng, shape, axis, num_warps):
    x = (rng.integers(-9, 10, shape) * rng.integers(0, 2, shape)).astype(np.float32)
    fill = np.frompyfunc(lambda earlier, later: later or earlier, 2, 1).accumulate
    backwards = np.flip(x, axis)
    want = [x.cumsum(axis), np.flip(backwards.cumsum(axis), axis), np.where(x < 0, -1, 1).cumprod(axis)]
    want += [fill(x, axis, object), np.flip(fill(backwards, axis, object), axis)]
    check(dev, scans, x, axis, want, num_warps)
