"""Signedness and rounding."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def decode(Table, Codes, Out, middle, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(Out + i, tl.load(Table + middle + tl.load(Codes + i)))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_narrow_offsets_keep_their_signedness(dev, rng, dtype):
    """A narrow offset with its top bit set moves a pointer forwards if unsigned and backwards if signed."""
    N, limits = 128, np.iinfo(dtype)
    codes = rng.integers(limits.min, limits.max + 1, N).astype(dtype)
    codes[:2] = limits.min, limits.max
    middle = 2 ** (limits.bits - 1)
    table = np.arange(3 * middle, dtype=np.int32)
    out = dev.put(np.full(N, -1, np.int32))
    decode[(1,)](dev.put(table), dev.put(codes), out, middle, N)
    assert_array_equal(dev.get(out), middle + codes.astype(int))


@tilewright.jit
def convert(X, Out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(Out + i, tl.load(X + i).to(Out.dtype.element_ty))


@pytest.mark.parametrize(
    "name, codes",
    [
        ("float16", range(0x3BC0, 0x3C40)),
        ("bfloat16", range(0x3F40, 0x3FC0)),
        ("float8_e4m3fn", range(0x7E)),
        ("float8_e5m2", range(0x7B)),
    ],
)
def test_narrowing_rounds_to_nearest_even(dev, name, codes):
    """Narrowing a float32 rounds once: ties go to the even neighbour, and the floats beside a tie do not."""
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    bits = f"uint{8 * dtype.itemsize}"
    below = np.resize(codes, 128).astype(bits)
    above = below + 1
    tie = (below.view(dtype).astype(np.float32) + above.view(dtype).astype(np.float32)) / 2
    x = np.concatenate([np.nextafter(tie, np.float32(0)), tie, np.nextafter(tie, np.float32(np.inf)), -tie])
    even = below + below % 2
    sign = 1 << (8 * dtype.itemsize - 1)
    out = dev.put(np.full(x.size, np.nan, dtype))
    convert[(1,)](dev.put(x), out, x.size)
    assert_array_equal(dev.get(out).view(bits), np.concatenate([below, even, above, even | sign]))


@tilewright.jit
def step_back(Table, Codes, Out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(Out + i, tl.load(Table + 65536 - tl.load(Codes + i)))
    tl.store(Out + N, tl.load(Table + 65536 + tl.load(Codes)))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "uint16", "int16"])
def test_narrow_offsets_subtracted_and_scalar(dev, dtype):
    codes = np.array([0xFFFF, 0x8080, 0x7F7F, 0, 1]).astype(dtype)
    out = dev.put(np.zeros(6, np.int32))
    step_back[(1,)](dev.put(np.arange(-65536, 65536, dtype=np.int32)), dev.put(codes), out, 5)
    assert_array_equal(dev.get(out), [*-codes.astype(int), int(codes[0])])


@pytest.mark.parametrize(
    "name, codes",
    [
        ("float16", range(0x80)),
        ("float16", range(0x3C0, 0x440)),
        ("float16", range(0x7B7F, 0x7BFF)),
        ("bfloat16", range(0x80)),
        ("bfloat16", range(0x7E00, 0x7E80)),
    ],
)
def test_narrowing_at_the_ends_of_the_range(dev, name, codes):
    test_narrowing_rounds_to_nearest_even(dev, name, codes)


@pytest.mark.parametrize(
    "source, name",
    [("float64", "float32"), ("float64", "float16"), ("float16", "float8_e4m3fn"), ("bfloat16", "float8_e5m2")],
)
def test_narrowing_other_types_rounds_once(dev, source, name):
    wide, dtype = (np.dtype(getattr(ml_dtypes, text, text)) for text in (source, name))
    bits, wide_bits = f"uint{8 * dtype.itemsize}", f"uint{8 * wide.itemsize}"
    below = np.array(1, dtype).view(bits) + np.arange(21, dtype=bits)
    tie = ((below.view(dtype).astype(float) + (below + 1).view(dtype).astype(float)) / 2).astype(wide).view(wide_bits)
    out = dev.put(np.zeros(63, dtype))
    convert[(1,)](dev.put(np.concatenate([tie - 1, tie, tie + 1]).view(wide)), out, 63)
    assert_array_equal(dev.get(out).view(bits), np.concatenate([below, below + below % 2, below + 1]))
