"""The target's math library, with one function for each family of symbols in NVIDIA's "libdevice User's Guide".

The operands' types choose the symbol. If none fits exactly, the first that loses nothing is taken, and a function of
narrow floats is computed in float32 and rounded back.
"""

from __future__ import annotations

import collections
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from .._casts import convert
from .._compile_time import unwrap
from .._foreign import Overloads, extern_elementwise, no_overload
from .._literals import fits, literal, type_of
from .._tensor import tensor
from .._types import dtype, float32, float64, int1, int32, int64, uint32, uint64
from ..target_info import is_hip
from . import _ocml

# A signature has a letter for the result, then one for each operand.
_LETTERS = {"f": float32, "d": float64, "i": int32, "u": uint32, "l": int64, "q": uint64}

# The float32 symbols of these end in "f", and the float64 ones are plain. "x" stands for the float.
_REAL = {
    "xx": "acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi cyl_bessel_i0 cyl_bessel_i1 erf erfc erfcinv "
    "erfcx erfinv exp exp10 exp2 expm1 floor j0 j1 lgamma log log10 log1p log2 logb nearbyint normcdf normcdfinv "
    "rcbrt rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc y0 y1",
    "xxx": "atan2 copysign fdim fmod hypot nextafter pow remainder rhypot",
    "xxxx": "fma norm3d rnorm3d",
    "xxxxx": "norm4d rnorm4d",
    "xxi": "ldexp scalbn",
    "xix": "jn yn",
    "ix": "ilogb",
    "lx": "llrint llround",
}

# Functions of one symbol, which has their name.
_SINGLE = {
    "ff": "fast_cosf fast_exp10f fast_expf fast_log10f fast_log2f fast_logf fast_sinf fast_tanf saturatef",
    "fff": "fast_powf",
    "dd": "rcp64h",
    "if": "finitef float_as_int float_as_uint",
    "id": "double2hiint double2loint isfinited",
    "ld": "double_as_longlong",
    "fi": "int_as_float",
    "fu": "uint_as_float",
    "di": "int2double_rn",
    "du": "uint2double_rn",
    "dl": "longlong_as_double",
    "dii": "hiloint2double",
    "iiii": "byte_perm",
}

# Function: the signature of each of its other symbols.
_IRREGULAR = {
    "abs": {"abs": "ii", "llabs": "ll", "fabsf": "ff", "fabs": "dd"},
    "brev": {"brev": "ii", "brevll": "ll"},
    **{name: {name: "ii", f"{name}ll": "il"} for name in ("clz", "ffs", "popc")},
    **{name: {name: "iii", f"u{name}": "uuu"} for name in ("hadd", "mul24", "rhadd")},
    **{name: {f"{name}f": "if", f"{name}d": "id"} for name in ("isinf", "isnan", "signbit")},
    "mulhi": {"mulhi": "iii", "umulhi": "uuu", "mul64hi": "lll", "umul64hi": "qqq"},
    "sad": {"sad": "iiiu", "usad": "uuuu"},
    "pow": {"powif": "ffi", "powi": "ddi"},
    "fast_dividef": {"fast_fdividef": "fff"},
    "fast_tanhf": {"tanhf": "ff"},
    "rsqrt_rn": {"frsqrt_rn": "ff"},
}

# These give a boolean where their symbols give an int32.
_PREDICATES = ("finitef", "isfinited", "isinf", "isnan")


def _table() -> dict[str, Overloads]:
    table: dict[str, Any] = collections.defaultdict(dict)

    def add(name: str, symbol: str, signature: str) -> None:
        result, *operands = (_LETTERS[letter] for letter in signature)
        table[name][tuple(operands)] = (f"__nv_{symbol}", result)

    for signature, names in _REAL.items():
        for name in names.split():
            add(name, f"{name}f", signature.replace("x", "f"))
            add(name, name, signature.replace("x", "d"))
    for signature, names in _SINGLE.items():
        for name in names.split():
            add(name, name, signature)
    for name, symbols in _IRREGULAR.items():
        for symbol, signature in symbols.items():
            add(name, symbol, signature)

    # The rest come in four roundings: to nearest, toward zero, down and up. An integer result is always signed.
    floats, integers = {"float": "f", "double": "d"}, {"int": "i", "uint": "u", "ll": "l", "ull": "q"}
    conversions = {"double2float": "fd"}
    for (real, x), (whole, n) in itertools.product(floats.items(), integers.items()):
        conversions[f"{real}2{whole}"] = ("i" if n in "iu" else "l") + x
        if x == "f" or n in "lq":
            conversions[f"{whole}2{real}"] = x + n
    for mode in ("rn", "rz", "rd", "ru"):
        for name, signature in conversions.items():
            add(f"{name}_{mode}", f"{name}_{mode}", signature)
        for x in floats.values():
            add(f"fma_{mode}", f"{'fmaf' if x == 'f' else 'fma'}_{mode}", x * 4)
            for name, operands in {"add": 2, "sub": 2, "mul": 2, "div": 2, "rcp": 1, "sqrt": 1}.items():
                add(f"{name}_{mode}", f"{x}{name}_{mode}", x * (1 + operands))
    return table


def _suits(value: Any, type: dtype) -> bool:
    """Whether `type` can stand for that of `value`. An integer of the same width keeps its bits."""
    have = type_of(value)
    if not isinstance(value, tensor):
        return type.is_floating() or (have.is_int() and fits(value, type))
    is_same_kind = have.is_floating() if type.is_floating() else have.is_int()
    return is_same_kind and have.primitive_bitwidth <= type.primitive_bitwidth


def _call(name: str, overloads: Overloads, values: tuple[Any, ...]) -> tensor:
    given = tuple(map(type_of, values))
    suitable = (types for types in overloads if all(map(_suits, values, types)))
    chosen = given if given in overloads else next(suitable, None)
    if chosen is None:
        raise no_overload(f"libdevice.{name}", given, overloads)
    operands = [
        convert(value, type) if isinstance(value, tensor) else literal(value, type)
        for value, type in zip(values, chosen, strict=True)
    ]
    if is_hip():
        result = _ocml.call(name, operands, overloads[chosen][1])
    else:
        result = extern_elementwise("", "", operands, overloads, is_pure=True)
    if name in _PREDICATES:
        return convert(result, int1)
    floats = {value.dtype for value in values if isinstance(value, tensor) and value.dtype.is_floating()}
    if len(floats) == 1 and result.dtype == float32 and float32 in chosen:
        return convert(result, floats.pop())
    return result


def _function(name: str, overloads: Overloads) -> Callable[..., tensor]:
    names = [f"arg{position}" for position in range(len(next(iter(overloads))))]
    signature = inspect.Signature([inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names])

    def function(*args: Any, _semantic: Any = None, _builder: Any = None, **kwargs: Any) -> tensor:
        return _call(name, overloads, unwrap(signature.bind(*args, **kwargs).args))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"Calls {' or '.join(symbol for symbol, _ in overloads.values())}, or AMD's like, for each element."
    )
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


# The names shadow Python's `abs`, `pow` and `round`, which this module must not use.
_FUNCTIONS = {name: _function(name, overloads) for name, overloads in _table().items()}
globals().update(_FUNCTIONS)
__all__ = sorted(_FUNCTIONS)
