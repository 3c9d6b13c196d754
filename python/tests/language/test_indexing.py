"""Indexing tiles, and the operators that Triton lacks, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl


@tilewright.jit
def apply(X, Out, SHAPE: tl.constexpr, FUNCTION: tl.constexpr, WANTED: tl.constexpr):
    result = FUNCTION(read(X, SHAPE))
    tl.static_assert(result.shape == WANTED)
    write(Out, [result])


def run(dev, function, x, want, **options):
    out = dev.put(np.zeros(want.size, want.dtype))
    apply[(1,)](dev.put(x), out, x.shape, function, want.shape, **options)
    return dev.get(out).reshape(want.shape)


INDICES = [
    lambda x: x[3, 9],
    lambda x: x[2:7, 5:45:2],
    lambda x: x[-1, 44:],
    lambda x: x[4],
    lambda x: x[:, -2],
    lambda x: x[::-1, ::-3],
    lambda x: x[6:1:-2, -100:100],
    lambda x: x[..., 7:8],
    lambda x: x[None, 1:, ..., None, :3],
    lambda x: x[2, None, 5],
    lambda x: x[1:][2:, 3][1],
    lambda x: (x > 60)[1::2, 3:].astype(int) if isinstance(x, np.ndarray) else (x > 60)[1::2, 3:],
]


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("shape, dtype, num_warps", [((8, 64), np.float32, 4), ((7, 45), np.int8, 1)])
def test_index(dev, rng, index, shape, dtype, num_warps):
    x = rng.integers(0, 120, shape).astype(dtype)
    want = np.asarray(index(x))
    assert_array_equal(run(dev, index, x, want, num_warps=num_warps), want)


@pytest.mark.parametrize("seed", range(12))
def test_random_index(dev, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 12, rng.integers(1, 5)).tolist())
    x = rng.integers(0, 999, shape).astype([np.float16, np.int64, np.float32][seed % 3])

    def entry(extent):
        first, last, step = (*rng.integers(-extent, extent, 2).tolist(), int(rng.choice([-2, -1, 1, 3])))
        return first if rng.random() < 0.3 else slice(first, last if range(extent)[first:last:step] else None, step)

    index = tuple(map(entry, shape))
    want = np.asarray(x[index])
    assert_array_equal(run(dev, lambda tile: tile[index], x, want, num_warps=1 << seed % 4), want)


@tilewright.jit
def through_pointers(X, Out):
    pointers = X + tl.arange(0, 20)
    k = 3
    tl.store(Out + tl.arange(0, 6), tl.load(pointers[k::k]) + tl.load(pointers[-1]))


def test_index_of_pointers(dev):
    x, out = np.arange(20, dtype=np.int32) ** 2, dev.put(np.zeros(6, np.int32))
    through_pointers[(1,)](dev.put(x), out)
    assert_array_equal(dev.get(out), x[3::3] + x[-1])


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64])
@pytest.mark.parametrize(
    "power", [lambda x: x**0, lambda x: x**7, lambda x: x**41, lambda x: 3 ** (x & 63), lambda x: x ** (x & 7)]
)
def test_integer_power_wraps(dev, dtype, power):
    x = np.arange(-20, 25).astype(dtype)
    assert_array_equal(run(dev, power, x, power(x)), power(x))


def test_negative_run_time_exponent_truncates(dev):
    x = np.arange(-3, 4, dtype=np.int32)
    assert_array_equal(run(dev, lambda x: x ** (x * 0 - 3), x, x), [0, 0, -1, 0, 1, 0, 0])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_power(dev, rng, dtype):
    x = rng.uniform(-3, 3, 45).astype(dtype)
    assert_array_equal(run(dev, lambda x: x**2, x, x), x * x)
    whole = np.arange(-4, 5).astype(dtype)
    assert_array_equal(run(dev, lambda x: x**5.0, whole, whole), whole.astype(int) ** 5)
    for power in [lambda x: x**-1, lambda x: x**-3, lambda x: (x * x) ** 0.75, lambda x: 2**x, lambda x: abs(x) ** x]:
        want = power(x.astype(np.float64)).astype(dtype)
        assert_allclose(run(dev, power, x, want), want, rtol=4 * np.finfo(dtype).eps)


def test_matrix_product(dev, rng):
    x = rng.integers(-3, 4, (13, 7)).astype(np.float16)
    want = x.astype(np.float32) @ x.T
    assert_array_equal(run(dev, lambda x: x @ x.T, x, want), want)
