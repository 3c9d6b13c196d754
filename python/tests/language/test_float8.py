"""The 8-bit floats that are converted in software, against ml_dtypes and tables of their values."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl

CODES = np.arange(256, dtype=np.uint8)
VALUES = {
    tl.float8e4b8: CODES.view(ml_dtypes.float8_e4m3fnuz).astype(np.float32),
    tl.float8e5b16: CODES.view(ml_dtypes.float8_e5m2fnuz).astype(np.float32),
    # A float16 whose exponent starts with a zero has the same bias.
    tl.float8e4b15: (CODES.astype(np.uint16) >> 7 << 15 | (CODES.astype(np.uint16) & 127) << 7).view(np.float16),
}


@tilewright.jit
def decode(Codes, Out, TYPE: tl.constexpr):
    x = read(Codes, (256,))
    write(Out, (x, tl.abs(x), x < 1.0, tl.full((256,), -0.75, TYPE)))


@pytest.mark.parametrize("type", VALUES, ids=str)
def test_every_code(dev, type):
    out, x = dev.put(np.zeros((4, 256), np.float32)), VALUES[type]
    decode[(1,)](tilewright.reinterpret(dev.put(CODES), type), out, type)
    assert_array_equal(dev.get(out), [x, abs(x), x < 1, np.full(256, -0.75)])


@tilewright.jit
def encode(X, Out, TYPE: tl.constexpr, ROUNDING: tl.constexpr, N: tl.constexpr):
    write(Out, [read(X, (N,)).to(TYPE, ROUNDING).to(tl.uint8, bitcast=True)])


@pytest.mark.parametrize("rounding", ["rtne", "rtz"])
@pytest.mark.parametrize("type", VALUES, ids=str)
def test_rounding_and_saturation(dev, type, rounding):
    is_b15 = type == tl.float8e4b15
    top = 126 if is_b15 else 127
    below, values = CODES[:top], VALUES[type].astype(np.float32)
    tie = (values[below] + values[below + 1]) / 2
    x = np.concatenate([values[below], np.nextafter(tie, 0), tie, np.nextafter(tie, np.inf), np.float32([1e9, np.inf])])
    nearest = [below + (1 if is_b15 else below % 2), below + 1]
    want = np.concatenate([below, below, *(nearest if rounding == "rtne" else [below, below]), [top, top]])
    out = dev.put(np.zeros(2 * x.size, np.uint8))
    encode[(1,)](dev.put(np.concatenate([x, -x])), out, type, rounding, 2 * x.size)
    assert_array_equal(dev.get(out), [*want, *np.where((want > 0) | is_b15, want | 128, 0)])


@tilewright.jit
def product(X, Out, TYPE: tl.constexpr):
    x = read(X, (32, 32)).to(TYPE)
    write(Out, (tl.dot(x, x), tl.sort(x)))


@pytest.mark.parametrize("type", VALUES, ids=str)
def test_dot_and_sort(dev, rng, type):
    x, out = rng.integers(-3, 4, (32, 32)).astype(np.float32) / 2, dev.put(np.zeros((2, 32, 32), np.float32))
    product[(1,)](dev.put(x), out, type)
    assert_array_equal(dev.get(out), [x @ x, np.sort(x)])


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_values_that_only_the_assembler_finds_constant(dev, rng, dtype):
    """ptxas 13.0 widens such a value wrongly: one that is always masked off, and the padding of a small dot."""

    @tilewright.jit
    def constants(x, out):
        i, j = tl.arange(0, 80)[:, None], tl.arange(0, 80)[None, :]
        k = tl.arange(0, 1024)
        tl.store(out + k, tl.load(x + k, k >= 1024, other=2.0))
        r = tl.arange(0, 7)
        tl.store(out + 1024 + r[:, None] * 80 + j, tl.dot(tl.load(x + i * 7 + r[None, :]).T, tl.load(x + i * 80 + j)))

    x, out = rng.integers(-4, 5, 6400).astype(np.float32), dev.put(np.zeros(1024 + 560, np.float32))
    constants[(1,)](dev.put(x.astype(dtype)), out)
    product = x[:560].reshape(80, 7).T @ x.reshape(80, 80)
    np.testing.assert_array_equal(dev.get(out), np.concatenate([np.full(1024, 2), product.ravel()]))
