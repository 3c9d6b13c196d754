"""libdevice's functions on AMD's GPUs: calls of ROCm's math library, ocml, or else plain arithmetic."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import Any

from ...errors import CompilationError
from .. import _functions
from .._arithmetic import clamp, where
from .._casts import convert, reinterpret
from .._foreign import extern_elementwise
from .._literals import literal
from .._shapes import broadcast_all
from .._tensor import tensor
from .._types import dtype, float32, float64, int32, int64, uint32, uint64
from . import _bits

#: ocml's name for each function that it does not call as libdevice does.
_RENAMED = {
    "cyl_bessel_i0": "i0",
    "cyl_bessel_i1": "i1",
    "fast_tanf": "tan",
    "fast_tanhf": "tanh",
    "finitef": "isfinite",
    "fma_rn": "fma",
    "isfinited": "isfinite",
    "norm3d": "len3",
    "norm4d": "len4",
    "normcdf": "ncdf",
    "normcdfinv": "ncdfinv",
    "rnorm3d": "rlen3",
    "rnorm4d": "rlen4",
    **{f"fast_{name}f": f"native_{name}" for name in ("cos", "exp", "exp10", "log", "log10", "log2", "sin")},
}

#: Only some releases of ocml round in a named direction. A plain add or multiply will not do even for "_rn", since it
#: may be fused with its neighbour.
_ABSENT = re.compile(r"jn|yn|rcp64h|\w+_r[nzdu]")

_TO_INTEGER = re.compile(r"(?:float|double)2(int|uint|ll|ull)_(r[nzdu])")
_INTEGERS = {"int": int32, "uint": uint32, "ll": int64, "ull": uint64}
_ROUNDINGS = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}


def _ocml(name: str, *operands: tensor, result: dtype | None = None) -> Any:
    types = tuple(operand.dtype for operand in operands)
    symbol = f"__ocml_{name}_f{types[0].primitive_bitwidth}"
    return extern_elementwise("", "", operands, {types: (symbol, result or types[0])}, is_pure=True)


def _saturate(whole: Any, to: dtype) -> tensor:
    """The integer of type `to` that is nearest to a whole number, or 0 for a NaN."""
    least, most = to.get_int_min_value(), to.get_int_max_value()
    inside = where(whole > float(least), convert(whole, to), where(whole < 0, literal(least, to), literal(0, to)))
    return where(whole >= float(most + 1), literal(most, to), inside)


def _same(x: tensor) -> tensor:
    return x


#: What these give is then converted to the result's type.
_COMPUTED: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (_bits.brev, _bits.byte_perm, _bits.clz, _bits.ffs, _bits.popc)},
    **{f.__name__: f for f in (_bits.hadd, _bits.mul24, _bits.mulhi, _bits.rhadd, _bits.sad)},
    **{f"{whole}2{real}_rn": _same for whole in _INTEGERS for real in ("float", "double")},
    "abs": _functions.abs,
    "div_rn": _functions.div_rn,
    "double2float_rn": _same,
    "double2hiint": lambda x: _bits.high_word(reinterpret(x, int64)),
    "double2loint": lambda x: reinterpret(x, int64),
    "double_as_longlong": lambda x: reinterpret(x, int64),
    "fast_dividef": _functions.fdiv,
    "fast_powf": lambda x, y: _ocml("native_exp2", y * _ocml("native_log2", x)),
    "float_as_int": lambda x: reinterpret(x, int32),
    "float_as_uint": lambda x: reinterpret(x, int32),
    "hiloint2double": lambda high, low: reinterpret(_bits.join_words(high, low), float64),
    "int_as_float": lambda x: reinterpret(x, float32),
    "llrint": lambda x: _saturate(_ocml("rint", x), int64),
    "llround": lambda x: _saturate(_ocml("round", x), int64),
    "longlong_as_double": lambda x: reinterpret(x, float64),
    "pow": lambda x, y: _ocml("pown" if y.dtype.is_int() else "pow", x, y),
    "rcp_rn": lambda x: _functions.div_rn(literal(1, x.dtype), x),
    "saturatef": lambda x: clamp(x, 0.0, 1.0),
    "sqrt_rn": _functions.sqrt_rn,
    "uint_as_float": lambda x: reinterpret(x, float32),
}


def call(name: str, operands: Collection[tensor], result: dtype) -> tensor:
    """The function that libdevice calls `name`, for operands of the types that it takes there."""
    values = broadcast_all(*operands)
    if name in _COMPUTED:
        return convert(_COMPUTED[name](*values), result)
    if found := _TO_INTEGER.fullmatch(name):
        return convert(_saturate(_ocml(_ROUNDINGS[found[2]], *values), _INTEGERS[found[1]]), result)
    if name not in _RENAMED and _ABSENT.fullmatch(name):
        raise CompilationError(f"libdevice.{name} is NVIDIA's alone: AMD's math library has no such function")
    called: tensor = _ocml(_RENAMED.get(name, name), *values, result=result)
    return called
