"""Quantises, packs and swizzles the operands of `tl.dot_scaled`.

Each function takes NumPy arrays or PyTorch tensors, and returns the same kind on the same device. The arithmetic is
done on the host.
"""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

__all__ = [
    "FORMATS",
    "MXFP4Tensor",
    "MXScaleTensor",
    "dequantize",
    "pack",
    "quantize",
    "swizzle_scales",
    "unpack",
    "unswizzle_scales",
]

Array = np.ndarray[Any, Any]


class Format(NamedTuple):
    #: The name that `tl.dot_scaled` takes.
    element: str
    #: The values that share a scale: 32 with e8m0 scales, and 16 with e4m3 scales.
    block: int
    largest: float


FORMATS = {
    "mxfp8": Format("e4m3", 32, 448.0),
    "mxfp8_e5m2": Format("e5m2", 32, 57344.0),
    "mxfp4": Format("e2m1", 32, 6.0),
    "nvfp4": Format("e2m1", 16, 6.0),
}

_FLOAT8 = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
_E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
_BIAS, _NAN_SCALE = 127, 0xFF
# A chunk of swizzled scales has this many rows and columns.
_ROWS, _COLUMNS = 128, 4


def quantize(x: Any, format: str) -> tuple[Any, Any]:
    """The data and the scales of `x`, whose last axis is K, in one of `FORMATS`.

    An e8m0 scale takes a block's largest value to the format's highest exponent. An e4m3 scale takes it to about 6.
    Values round to the nearest, and saturate. A block with a NaN or an infinity gets a NaN scale.
    """
    element, block, largest = _find(format)
    values = _to_numpy(x).astype(np.float64)
    if not values.ndim or values.shape[-1] % block:
        raise ValueError(f"{format} needs a last axis that is a multiple of {block}, but the shape is {values.shape}")
    blocks = values.reshape(*values.shape[:-1], values.shape[-1] // block, block)
    peak = np.abs(blocks).max(-1)
    finite = np.isfinite(peak)
    if format == "nvfp4":
        scales = np.where(finite, np.minimum(peak / largest, FORMATS["mxfp8"].largest), np.nan).astype(_FLOAT8["e4m3"])
    else:
        scales = np.where(peak == 0, np.uint8(0), _encode_e8m0(peak / 2 ** math.floor(math.log2(largest))))
    divisor = _decode_scales(scales, format)[..., None]
    scaled = np.divide(blocks, divisor, out=np.zeros_like(blocks), where=divisor > 0).reshape(values.shape)
    scaled = scaled.clip(-largest, largest)
    data = pack(_encode_e2m1(scaled)) if element == "e2m1" else scaled.astype(_FLOAT8[element])
    return _like(data, x), _like(scales, x)


def dequantize(data: Any, scales: Any, format: str) -> Any:
    """The float32 values that the results of `quantize` stand for. Either may be given as its bytes."""
    element, block, _ = _find(format)
    codes = _bytes(data, "data")
    values = _decode_e2m1(unpack(codes)) if element == "e2m1" else codes.view(_FLOAT8[element]).astype(np.float32)
    factors = _decode_scales(_bytes(scales, "scales"), format)
    if not factors.ndim or values.shape != (*factors.shape[:-1], factors.shape[-1] * block):
        raise ValueError(f"scales of shape {factors.shape} do not give one for each {block} of {values.shape} values")
    with np.errstate(over="ignore"):
        return _like(values * factors.repeat(block, -1), data)


def pack(codes: Any, axis: int = -1) -> Any:
    """Puts each two e2m1 codes along `axis` in a byte, the first in the low bits. An odd extent is padded with zero."""
    nibbles = np.moveaxis(_bytes(codes, "codes"), axis, -1) & 0xF
    packed = nibbles[..., 0::2].copy()
    packed[..., : nibbles.shape[-1] // 2] |= nibbles[..., 1::2] << 4
    return _like(np.moveaxis(packed, -1, axis), codes)


def unpack(packed: Any, axis: int = -1) -> Any:
    """Undoes `pack`."""
    pairs = np.moveaxis(_bytes(packed, "packed data"), axis, -1)
    codes = np.stack([pairs & 0xF, pairs >> 4], -1).reshape(*pairs.shape[:-1], 2 * pairs.shape[-1])
    return _like(np.moveaxis(codes, -1, axis), packed)


def swizzle_scales(scales: Any) -> Any:
    """From [rows, columns] to the order that Blackwell's matrix unit copies: [rows / 128, columns / 4, 32, 4, 4].

    Scale (r, s) is at [r // 128, s // 4, r % 32, r % 128 // 32, s % 4]. Zeros pad both axes, and batch axes stay.
    """
    codes = _bytes(scales, "scales")
    if codes.ndim < 2:
        raise ValueError(f"scales need rows and columns, but their shape is {codes.shape}")
    *batch, rows, columns = codes.shape
    padded = np.pad(codes, [*[(0, 0)] * len(batch), (0, -rows % _ROWS), (0, -columns % _COLUMNS)])
    chunks = padded.reshape(*batch, padded.shape[-2] // _ROWS, 4, 32, padded.shape[-1] // _COLUMNS, _COLUMNS)
    return _like(chunks.swapaxes(-4, -2).view(_to_numpy(scales).dtype), scales)


def unswizzle_scales(swizzled: Any, rows: int, columns: int) -> Any:
    """Undoes `swizzle_scales`, for scales of that many rows and columns."""
    chunks = _to_numpy(swizzled)
    down, across = -(-rows // _ROWS), -(-columns // _COLUMNS)
    if chunks.shape[-5:] != (wanted := (down, across, 32, 4, _COLUMNS)):
        raise ValueError(f"swizzled scales of {rows} x {columns} have the shape {wanted}, not {chunks.shape}")
    padded = chunks.swapaxes(-4, -2).reshape(*chunks.shape[:-5], down * _ROWS, across * _COLUMNS)
    return _like(padded[..., :rows, :columns], swizzled)


class _Codes:
    """One code in each byte of `data`. Given a `size` alone, that is PyTorch's if PyTorch has been imported."""

    def __init__(self, data: Any = None, size: int | tuple[int, ...] | None = None, device: Any = None) -> None:
        if data is not None:
            self.data = _like(self._encode(_to_numpy(data).astype(np.float64)), data)
            size, device = tuple(self.data.shape), getattr(data, "device", None)
        elif size is None:
            raise ValueError("give either data or a size")
        self.size = (size,) if isinstance(size, int) else tuple(size)
        self.device = device

    @staticmethod
    def _encode(values: Array) -> Array:
        raise NotImplementedError

    @staticmethod
    def _decode(codes: Array) -> Array:
        raise NotImplementedError

    def _draw(self, least: int, most: int) -> None:
        torch = sys.modules.get("torch")
        if torch and not isinstance(getattr(self, "data", None), np.ndarray):
            self.data = torch.randint(least, most + 1, self.size, dtype=torch.uint8, device=self.device)
        else:
            self.data = np.random.randint(least, most + 1, self.size).astype(np.uint8)

    def to(self, dtype: Any) -> Any:
        """The values, as PyTorch's or NumPy's `dtype`."""
        values = self._decode(_to_numpy(self.data))
        if torch := _torch_of(dtype, "dtype"):
            return torch.from_numpy(np.asarray(values)).to(self.device or "cpu", dtype)
        return values.astype(dtype)


class MXFP4Tensor(_Codes):
    """e2m1 values, with no scales. Floats round to the nearest, and saturate, as a NaN does."""

    @staticmethod
    def _encode(values: Array) -> Array:
        return _encode_e2m1(values)

    @staticmethod
    def _decode(codes: Array) -> Array:
        return _decode_e2m1(codes)

    def random(self) -> MXFP4Tensor:
        self._draw(0, 0xF)
        return self

    def to_packed_tensor(self, dim: int) -> Any:
        return pack(self.data, dim)

    def unpack_packed_tensor(self, packed_tensor: Any, dim: int, original_shape: tuple[int, ...]) -> Any:
        codes = _to_numpy(unpack(packed_tensor, dim))
        return _like(codes.take(range(original_shape[dim]), dim), packed_tensor)


class MXScaleTensor(_Codes):
    """e8m0 scales. Floats round down to a power of two, and those that are not finite and positive become NaN."""

    @staticmethod
    def _encode(values: Array) -> Array:
        return _encode_e8m0(values)

    @staticmethod
    def _decode(codes: Array) -> Array:
        return _decode_scales(codes, "mxfp4")

    def random(self, low: float | None = None, high: float | None = None) -> MXScaleTensor:
        """Draws finite scales from about `low` to about `high`."""
        least, most = (
            default if bound is None else min(max(int(math.log2(bound)) + _BIAS, 0), _NAN_SCALE - 1)
            for bound, default in ((low, 0), (high, _NAN_SCALE - 1))
        )
        if least > most:
            raise ValueError(f"no scale lies from {low} to {high}")
        self._draw(least, most)
        return self


def _find(format: str) -> Format:
    if format not in FORMATS:
        raise ValueError(f"the format cannot be {format!r}; use one of {', '.join(map(repr, FORMATS))}")
    return FORMATS[format]


def _encode_e2m1(values: Array) -> Array:
    # A tie passes a midpoint only if that leads to an even code.
    midpoints = (_E2M1[:-1] + _E2M1[1:]) / 2
    size = np.abs(values)
    codes = np.searchsorted(midpoints[0::2], size, "left") + np.searchsorted(midpoints[1::2], size, "right")
    return np.asarray(codes | np.signbit(values) << 3, np.uint8)


def _decode_e2m1(codes: Array) -> Array:
    values: Array = np.concatenate([_E2M1, -_E2M1])[codes & 0xF]
    return values


def _encode_e8m0(values: Array) -> Array:
    exponents = np.clip(np.frexp(values)[1] - 1 + _BIAS, 0, _NAN_SCALE - 1)
    codes: Array = np.where(np.isfinite(values) & (values > 0), exponents, _NAN_SCALE).astype(np.uint8)
    return codes


def _decode_scales(scales: Array, format: str) -> Array:
    if format == "nvfp4":
        return np.asarray(scales.view(_FLOAT8["e4m3"]), np.float32)
    return np.asarray(np.where(scales == _NAN_SCALE, np.nan, np.ldexp(1.0, scales.astype(int) - _BIAS)), np.float32)


def _torch_of(value: Any, kind: str = "Tensor") -> Any:
    """PyTorch, if `value` is of its class `kind`."""
    torch = sys.modules.get("torch")
    return torch if torch and isinstance(value, getattr(torch, kind)) else None


def _to_numpy(x: Any) -> Array:
    torch = _torch_of(x)
    if not torch:
        return np.asarray(x)
    narrow = getattr(ml_dtypes, str(x.dtype).removeprefix("torch."), None)
    host = x.detach().cpu()
    array: Array = (
        host.view(getattr(torch, f"int{8 * x.element_size()}")).numpy().view(narrow) if narrow else host.numpy()
    )
    return array


def _like(array: Array, model: Any) -> Any:
    array = np.asarray(array, order="C")
    torch = _torch_of(model)
    if not torch:
        return array
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name)).to(model.device)


def _bytes(x: Any, what: str) -> Array:
    array = _to_numpy(x)
    if array.itemsize != 1:
        raise TypeError(f"{what} must have elements of one byte, not {array.dtype}")
    return array.view(np.uint8)
