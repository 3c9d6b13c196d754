"""Operators, casts and mathematical functions, against NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilewright
import tilewright.language as tl

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


@tilewright.jit
def tabulate(X, Y, Out, FUNCTION: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    results = FUNCTION(tl.load(X + i), tl.load(Y + i))
    for row in tl.static_range(len(results)):
        tl.store(Out + row * N + i, results[row])


def run(dev, function, x, y, rows, dtype, num_warps=4):
    """The `rows` results of `function(x, y)`, each stored as `dtype`."""
    out = dev.put(np.full((rows, len(x)), 77).astype(dtype))
    tabulate[(1,)](dev.put(x), dev.put(y), out, function, len(x), num_warps=num_warps)
    return dev.get(out)


def any_integers(rng, dtype, n):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, n, dtype, endpoint=True)


@tilewright.jit
def integer_operators(x, y):
    shift = y & 7
    arithmetic = x + y, x - y, x * y, x // y, x % y, -x, tl.abs(x), 100 - x
    return arithmetic + (x & y, x | y, x ^ y, ~x, x << shift, x >> shift, tl.minimum(x, y), max(x, y))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("n, num_warps", [(256, 1), (77, 4)])
def test_integer_operators(dev, rng, dtype, n, num_warps):
    x, y = any_integers(rng, dtype, n), any_integers(rng, dtype, n) >> rng.integers(0, 6, n).astype(dtype)
    y[(y == 0) | (y == ~dtype(0))] = 3
    remainder = np.fmod(x, y)
    want = [x + y, x - y, x * y, (x - remainder) // y, remainder, -x, abs(x), 100 - x]
    want += [x & y, x | y, x ^ y, ~x, x << (y & 7), x >> (y & 7), np.minimum(x, y), np.maximum(x, y)]
    assert_array_equal(run(dev, integer_operators, x, y, len(want), dtype, num_warps), want)


@tilewright.jit
def float_operators(x, y):
    return x + y, x - y, x * y, x % y, -x, tl.abs(x), x * 0.5, tl.fma(x, y, x), tl.where(x > y, x, 3), x / 4


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32, np.float64, E4M3, E5M2])
@pytest.mark.parametrize("n, num_warps", [(512, 2), (33, 8)])
def test_float_operators(dev, rng, dtype, n, num_warps):
    x, y = (rng.integers(-60, 60, n) / 4).astype(dtype), (rng.integers(1, 60, n) / 4).astype(dtype)
    a, b = x.astype(float), y.astype(float)
    want = np.array([a + b, a - b, a * b, np.fmod(a, b), -a, abs(a), a / 2, a * b + a, np.where(a > b, a, 3), a / 4])
    got = run(dev, float_operators, x, y, len(want), dtype, num_warps)
    assert_array_equal(got.astype(float), want.astype(dtype).astype(float))


@tilewright.jit
def comparisons(x, y):
    return x < y, x <= y, x > y, x >= y, x == y, x != y, not x, x and y, x or y


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32, np.int64, np.float16, BF16, np.float32, np.float64, E5M2])
def test_comparisons(dev, rng, dtype):
    x, y = rng.integers(-2, 3, (2, 100)).astype(dtype)
    if np.dtype(dtype).kind not in "biu":
        x[:10], y[5:15] = np.nan, np.nan
    a, b = x.astype(float), y.astype(float)
    want = [a < b, a <= b, a > b, a >= b, a == b, a != b, a == 0, (a != 0) & (b != 0), (a != 0) | (b != 0)]
    assert_array_equal(run(dev, comparisons, x, y, len(want), bool), want)


@tilewright.jit
def extrema(x, y):
    ALL: tl.constexpr = tl.PropagateNan.ALL
    dropping = tl.maximum(x, y), tl.minimum(x, y), tl.clamp(x, -1.0, 0.5)
    return dropping + (tl.maximum(x, y, ALL), tl.minimum(x, y, propagate_nan=ALL), tl.clamp(x, -1.0, 0.5, ALL))


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32, np.float64])
def test_extrema_and_nan(dev, rng, dtype):
    x, y = rng.normal(size=(2, 64)).astype(dtype)
    x[:10], y[5:15] = np.nan, np.nan
    a, b = x.astype(float), y.astype(float)
    want = [np.fmax(a, b), np.fmin(a, b), np.fmin(np.fmax(a, -1), 0.5), np.maximum(a, b), np.minimum(a, b)]
    assert_array_equal(run(dev, extrema, x, y, 6, np.float64), [*want, np.clip(a, -1, 0.5)])


@tilewright.jit
def functions(x, y):
    roots = tl.sqrt(y), tl.rsqrt(y), tl.log(y), tl.math.log2(y), x / y, tl.fdiv(x, y)
    return roots + (tl.exp(x), x.exp2(), tl.sin(x), tl.cos(x), tl.erf(x), tl.floor(x), tl.ceil(x), tl.sigmoid(x))


@pytest.mark.parametrize("dtype, tolerance", [(np.float32, 2e-6), (np.float64, 1e-14), (np.float16, 1e-3)])
def test_functions(dev, rng, dtype, tolerance):
    x, y = rng.uniform(-6, 6, 200).astype(dtype), rng.uniform(0.01, 99, 200).astype(dtype)
    a, b = x.astype(float), y.astype(float)
    want = [np.sqrt(b), b**-0.5, np.log(b), np.log2(b), a / b, a / b, np.exp(a), np.exp2(a), np.sin(a), np.cos(a)]
    want += [np.vectorize(math.erf)(a), np.floor(a), np.ceil(a), 1 / (1 + np.exp(-a))]
    assert_allclose(run(dev, functions, x, y, len(want), np.float64), want, rtol=tolerance)


@tilewright.jit
def correctly_rounded(x, y):
    return tl.div_rn(x, y), tl.sqrt_rn(y)


def test_correctly_rounded(dev, rng):
    x, y = rng.uniform(0.01, 99, (2, 1024)).astype(np.float32)
    assert_array_equal(run(dev, correctly_rounded, x, y, 2, np.float32), [x / y, np.sqrt(y)])


@tilewright.jit
def mixed(x, y):
    tenth = 0.1
    return y * 0.1, y * tenth, x < 0.1, (x > 0) + (y > 0), 1 / -(y - y), tl.cdiv((x * x).to(tl.int32), 3)


def test_literals_are_weak_and_variables_strong(dev, rng):
    x, y = rng.integers(-9, 9, 32).astype(np.float16), rng.normal(size=32)
    x[0] = 0.1
    want = [y * 0.1, y * float(np.float32(0.1)), x.astype(np.float32) < np.float32(0.1), (x > 0) ^ (y > 0)]
    want += [np.full(32, np.inf), np.ceil((x * x).astype(int) / 3)]
    assert_array_equal(run(dev, mixed, x, y, len(want), np.float64), want)


@tilewright.jit
def to_every_type(x, y):
    integers = tl.int1, tl.int8, tl.int16, tl.int32, tl.int64
    floats = tl.float16, tl.bfloat16, tl.float32, tl.float64
    return [x.to(type) for type in integers + floats] + [tl.cast(y, type) for type in (tl.uint8, tl.uint32, tl.uint64)]


@pytest.mark.parametrize("dtype", [bool, *INTEGERS[:6], np.int64, np.float16, BF16, np.float32, np.float64, E4M3, E5M2])
def test_casts(dev, rng, dtype):
    values = rng.integers(-440, 440, 96) / 4
    x = (abs(values) if np.dtype(dtype).kind == "u" else values).astype(dtype)
    x[0] = 0
    y = abs(values).astype(dtype)
    a, b = x.astype(float), y.astype(float)
    want = [a != 0, *[np.trunc(a)] * 4, a.astype(np.float16), a.astype(BF16), a, a, *[np.trunc(b)] * 3]
    got = run(dev, to_every_type, x, y, len(want), np.float64)
    assert_array_equal(got, [row.astype(float) for row in want])


@tilewright.jit
def widen_and_wrap(x, y):
    return x.to(tl.int64), x.to(tl.uint64) >> 60, x.to(tl.int8), x.to(tl.uint16), x + y, x < y, x.to(tl.float64)


@pytest.mark.parametrize("dtype", INTEGERS[:6])
def test_extension_follows_the_source(dev, rng, dtype):
    x, y = any_integers(rng, dtype, 64), any_integers(rng, np.uint32, 64)
    want = [x, x.astype(np.uint64) >> 60, x.astype(np.int8), x.astype(np.uint16), x.astype(np.uint32) + y]
    want += [x.astype(np.uint32) < y, x]
    assert_array_equal(run(dev, widen_and_wrap, x, y, len(want), np.int64), [row.astype(np.int64) for row in want])


@tilewright.jit
def narrowing(x, y):
    truncated = [x.to(type, fp_downcast_rounding="rtz") for type in (tl.float16, tl.bfloat16)]
    return truncated + [y.to(tl.float8e4nv), y.to(tl.float8e5), y.to(tl.float8e4nv).to(tl.float8e5)]


def test_truncation_and_saturation(dev, rng):
    x = rng.uniform(1, 999, 128).astype(np.float32) * rng.choice([-1, 1], 128).astype(np.float32)
    y = (rng.normal(size=128) * 10.0 ** rng.integers(-3, 7, 128)).astype(np.float32)
    y[:3] = np.inf, -np.inf, np.nan
    e4m3 = np.clip(y, -448, 448).astype(E4M3).astype(np.float32)
    want = [(x.view(np.int32) >> dropped << dropped).view(np.float32) for dropped in (13, 16)]
    want += [e4m3, np.clip(y, -57344, 57344).astype(E5M2).astype(np.float32), e4m3.astype(E5M2).astype(np.float32)]
    assert_array_equal(run(dev, narrowing, x, y, len(want), np.float32), want)


@tilewright.jit
def bits_and_constants(x, y):
    filled = [tl.full(x.shape, float("-inf"), type) for type in (tl.float16, tl.bfloat16, tl.float64, tl.float8e4nv)]
    others = tl.full(x.shape, float("nan"), tl.float8e5), tl.full([1], 255, tl.uint8), tl.zeros_like(x)
    return (x.to(tl.int32, bitcast=True), y.to(tl.float16, bitcast=True)) + filled + others


def test_bitcasts_and_constants(dev, rng):
    x, y = rng.normal(size=16).astype(np.float32), rng.normal(size=16).astype(np.float16)
    want = [x.view(np.int32), y, *(np.full(16, value) for value in (-np.inf, -np.inf, -np.inf, -448, np.nan, 255, 0))]
    assert_array_equal(run(dev, bits_and_constants, x, y.view(np.uint16), len(want), np.float64), want)
