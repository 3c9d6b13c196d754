"""Broadcasting, reshaping and permuting, against NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl


@tilewright.jit
def rearrange(X, Out, SHAPE: tl.constexpr, ORDER: tl.constexpr, FINAL: tl.constexpr):
    permuted = tl.permute(read(X, SHAPE), ORDER)
    write(Out, (permuted, tl.reshape(permuted, FINAL).T))


@pytest.mark.parametrize("dtype, num_warps", [(np.float32, 4), (np.int8, 1)])
@pytest.mark.parametrize(
    "shape, order, final",
    [
        ((32, 64), (1, 0), (16, 128)),
        ((4, 8, 16), (2, 0, 1), (64, 8)),
        ((2, 2, 4, 8), (3, 1, 0, 2), (1, 128)),
        ((7, 13), (1, 0), (7, 13)),
        ((6, 5, 16), (1, 0, 2), (20, 24)),
        ((48, 16), (0, 1), (96, 8)),
    ],
)
def test_permute_and_reshape(dev, rng, shape, order, final, dtype, num_warps):
    x = rng.integers(-99, 99, shape).astype(dtype)
    out = dev.put(np.zeros((2, x.size), dtype))
    rearrange[(1,)](dev.put(x), out, shape, order, final, num_warps=num_warps)
    permuted = x.transpose(order)
    assert_array_equal(dev.get(out), [permuted.ravel(), permuted.reshape(final).T.ravel()])


@tilewright.jit
def stretch(X, Y, Out, A: tl.constexpr, B: tl.constexpr):
    x, y = read(X, A), read(Y, B)
    wide, _ = tl.broadcast(x, y)
    write(Out, (x - y, wide, y.broadcast_to(wide.shape), tl.full(wide.shape, tl.load(X + tl.arange(0, 1)), tl.int32)))


@pytest.mark.parametrize("num_warps", [1, 8])
@pytest.mark.parametrize("a, b", [((64, 1), (32,)), ((5, 1, 3), (1, 9, 1)), ((), (176,)), ((1, 1), (12, 20))])
def test_broadcast(dev, rng, a, b, num_warps):
    x, y = (rng.integers(-99, 99, math.prod(shape), np.int32).reshape(shape) for shape in (a, b))
    want = np.array(np.broadcast_arrays(x - y, x, y, x.flat[0]))
    out = dev.put(np.zeros_like(want))
    stretch[(1,)](dev.put(x.ravel()), dev.put(y), out, a, b, num_warps=num_warps)
    assert_array_equal(dev.get(out), want)
