"""The host's helpers for block-scaled operands, against ml_dtypes and the formats' definitions."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tilewright.tools import mxfp

E2M1, E8M0, E4M3 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu, ml_dtypes.float8_e4m3fn


def test_e2m1_rounds_to_the_nearest_even_and_saturates():
    x = np.arange(-64, 65, dtype=np.float32) / 8
    codes = mxfp.MXFP4Tensor(x)
    assert_array_equal(codes.data, x.astype(E2M1).view(np.uint8))
    assert_array_equal(codes.to(np.float32), x.astype(E2M1).astype(np.float32))
    assert_array_equal(mxfp.MXFP4Tensor(np.array([np.inf, -np.inf, np.nan])).data, [7, 15, 7])


def test_e8m0_rounds_down():
    values = np.arange(256, dtype=np.uint8).view(E8M0).astype(np.float32)
    assert_array_equal(mxfp.MXScaleTensor(values.astype(float) * 1.99).data, np.arange(256))
    assert_array_equal(mxfp.MXScaleTensor(values).to(np.float32), values)
    assert_array_equal(mxfp.MXScaleTensor(np.array([0, -1, np.inf, 1e-45, 1e300])).data, [255, 255, 255, 0, 254])


def test_random_codes_cover_their_range():
    assert set(np.asarray(mxfp.MXFP4Tensor(size=(50, 40)).random().data).flat) == set(range(16))
    assert set(mxfp.MXScaleTensor(size=2000).random(0.25, 4.0).to(np.float32)) == {0.25, 0.5, 1, 2, 4}


def test_packing_puts_the_first_code_in_the_low_bits():
    codes = np.array([[1, 2, 3], [4, 5, 15]], np.uint8)
    assert_array_equal(mxfp.pack(codes), [[0x21, 0x03], [0x54, 0x0F]])
    assert_array_equal(mxfp.pack(codes, 0), [[0x41, 0x52, 0xF3]])
    for axis in (0, 1):
        assert_array_equal(mxfp.MXFP4Tensor(size=1).unpack_packed_tensor(mxfp.pack(codes, axis), axis, (2, 3)), codes)


@pytest.mark.parametrize(
    "format, element, top", [("mxfp8", E4M3, 8), ("mxfp8_e5m2", ml_dtypes.float8_e5m2, 15), ("mxfp4", E2M1, 2)]
)
def test_microscaling_follows_its_definition(rng, format, element, top):
    x = (rng.normal(size=(5, 3, 32)) * 2.0 ** rng.integers(-60, 60, (5, 3, 1))).astype(np.float32)
    exponent = np.floor(np.log2(np.abs(x).max(-1, keepdims=True))) - top
    largest = float(ml_dtypes.finfo(element).max)
    want = (x / 2.0**exponent).clip(-largest, largest).astype(element).astype(np.float32) * 2.0**exponent
    data, scales = mxfp.quantize(x.reshape(5, 96), format)
    assert_array_equal(scales, exponent[..., 0] + 127)
    assert_array_equal(mxfp.dequantize(data, scales, format), want.reshape(5, 96))


def test_nvfp4_takes_each_largest_value_to_six(rng):
    x = rng.normal(size=(4, 2, 16)).astype(np.float32)
    scale = (np.abs(x).max(-1, keepdims=True) / 6).astype(E4M3).astype(np.float32)
    data, scales = mxfp.quantize(x.reshape(4, 32), "nvfp4")
    assert (data.shape, data.dtype, scales.dtype) == ((4, 16), np.uint8, E4M3)
    want = (x / scale).clip(-6, 6).astype(E2M1).astype(np.float32) * scale
    assert_array_equal(mxfp.dequantize(data, scales, "nvfp4"), want.reshape(4, 32))


@pytest.mark.parametrize("format", mxfp.FORMATS)
def test_blocks_of_zeros_and_with_no_finite_scale(format):
    x = np.zeros((3, mxfp.FORMATS[format].block), np.float32)
    x[1, 2], x[2, 3] = np.nan, -np.inf
    want = np.broadcast_to([[0], [np.nan], [np.nan]], x.shape)
    assert_array_equal(mxfp.dequantize(*mxfp.quantize(x, format), format), want)


def test_swizzled_scales_lie_where_the_hardware_reads_them(rng):
    scales = rng.integers(1, 127, (200, 10), np.uint8)
    r, s = np.indices(scales.shape)
    want = np.zeros(256 * 12, np.uint8)
    want[512 * (r // 128 * 3 + s // 4) + 16 * (r % 32) + 4 * (r % 128 // 32) + s % 4] = scales
    swizzled = mxfp.swizzle_scales(scales)
    assert swizzled.shape == (2, 3, 32, 4, 4) and swizzled.tobytes() == want.tobytes()
    batch = np.stack([scales, scales[::-1]]).view(E4M3)
    assert_array_equal(mxfp.unswizzle_scales(mxfp.swizzle_scales(batch), 200, 10), batch, strict=True)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: mxfp.quantize(np.ones((2, 48)), "mxfp4"), "a multiple of 32"),
        (lambda: mxfp.quantize(np.ones(32), "fp4"), "use one of 'mxfp8'"),
        (lambda: mxfp.dequantize(np.ones((2, 32), np.uint8), np.ones((2, 1), np.uint8), "mxfp4"), "one for each 32"),
        (lambda: mxfp.pack(np.ones(4)), "of one byte, not float64"),
        (lambda: mxfp.swizzle_scales(np.ones(4, np.uint8)), "rows and columns"),
        (lambda: mxfp.unswizzle_scales(np.ones((1, 1, 32, 4, 4), np.uint8), 129, 4), "have the shape"),
        (lambda: mxfp.MXScaleTensor(), "either data or a size"),
        (lambda: mxfp.MXScaleTensor(size=4).random(4.0, 1.0), "no scale lies"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("format", mxfp.FORMATS)
def test_pytorch_tensors_give_pytorch_tensors(format):
    torch = pytest.importorskip("torch")
    x = torch.linspace(-9, 9, 128).reshape(2, 64).bfloat16()
    data, scales = mxfp.quantize(x, format)
    scales = mxfp.unswizzle_scales(mxfp.swizzle_scales(scales), *scales.shape)
    want = mxfp.dequantize(*mxfp.quantize(x.float().numpy(), format), format)
    assert torch.equal(mxfp.dequantize(data, scales, format), torch.from_numpy(want))
    assert mxfp.MXFP4Tensor(size=(4, 6)).random().to(torch.float32).dtype == torch.float32
