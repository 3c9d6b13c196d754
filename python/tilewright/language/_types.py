"""The types of run-time values: numbers, pointers, and tiles of either."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Sequence
from typing import Any, ClassVar

from ..errors import CompilationError


class Kind(enum.IntEnum):
    """The ranks that decide whether a literal takes a tensor's type."""

    BOOLEAN = 0
    INTEGRAL = 1
    FLOATING = 2


# Name: (attribute of the language, spelling in a signature, spelling in the IR, bits, bits of the fraction).
_SCALARS = {
    "int1": ("int1", "u1", "i1", 1, None),
    **{f"int{bits}": (f"int{bits}", f"i{bits}", f"i{bits}", bits, None) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (f"uint{bits}", f"u{bits}", f"i{bits}", bits, None) for bits in (8, 16, 32, 64)},
    "fp8e4nv": ("float8e4nv", "fp8e4nv", "f8E4M3FN", 8, 3),
    "fp8e5": ("float8e5", "fp8e5", "f8E5M2", 8, 2),
    "fp8e4b8": ("float8e4b8", "fp8e4b8", "f8E4M3FNUZ", 8, 3),
    "fp8e4b15": ("float8e4b15", "fp8e4b15", "i8", 8, 3),
    "fp8e5b16": ("float8e5b16", "fp8e5b16", "f8E5M2FNUZ", 8, 2),
    "fp16": ("float16", "fp16", "f16", 16, 10),
    "bf16": ("bfloat16", "bf16", "bf16", 16, 7),
    "fp32": ("float32", "fp32", "f32", 32, 23),
    "fp64": ("float64", "fp64", "f64", 64, 52),
}

#: The greatest finite value of each 8-bit float that a conversion gives.
FLOAT8_MAX = {"fp8e4nv": 448.0, "fp8e5": 57344.0, "fp8e4b8": 240.0, "fp8e4b15": 1.75, "fp8e5b16": 57344.0}
# The 8-bit floats that most targets, or all, handle in software, and the bias of each one's exponent.
_EMULATED = {"fp8e4b8": 8, "fp8e4b15": 15, "fp8e5b16": 16}


def _is_one_of(*names: str) -> Any:
    """A method that says whether the type has one of these names."""
    return lambda self: self.name in names


class dtype:
    """The type of a number, and the base class of the other types."""

    class SIGNEDNESS(enum.Enum):
        SIGNED = 0
        UNSIGNED = 1

    KIND = Kind
    SINT_TYPES: ClassVar = ["int8", "int16", "int32", "int64"]
    UINT_TYPES: ClassVar = ["int1", "uint8", "uint16", "uint32", "uint64"]
    STANDARD_FP_TYPES: ClassVar = ["fp16", "bf16", "fp32", "fp64"]
    FP_TYPES: ClassVar = [*FLOAT8_MAX, *STANDARD_FP_TYPES]
    OTHER_TYPES: ClassVar = ["void"]

    name: str
    #: The type in the IR, where integers have no sign.
    _ir: str

    def __init__(self, name: str) -> None:
        name = getattr(name, "value", name)
        if not self.is_dtype(name):
            raise ValueError(f"there is no type named {name!r}")
        self.name = name
        if self.is_void():
            self._label = self._mangled = self._ir = name
            self.primitive_bitwidth = self.itemsize = 0
            return
        self._label, self._mangled, self._ir, self.primitive_bitwidth, fraction = _SCALARS[name]
        self.itemsize = self.primitive_bitwidth // 8
        if fraction is None:
            self.int_bitwidth = self.primitive_bitwidth
            self.int_signedness = self.SIGNEDNESS.SIGNED if self.is_int_signed() else self.SIGNEDNESS.UNSIGNED
        else:
            self.fp_mantissa_width = fraction
            self.exponent_bias = _EMULATED.get(name, 2 ** (self.primitive_bitwidth - fraction - 2) - 1)

    is_bool = is_int1 = _is_one_of("int1")
    is_int8, is_int16, is_int32, is_int64 = (_is_one_of(f"int{bits}") for bits in (8, 16, 32, 64))
    is_uint8, is_uint16, is_uint32, is_uint64 = (_is_one_of(f"uint{bits}") for bits in (8, 16, 32, 64))
    is_fp16, is_bf16, is_fp32, is_fp64 = map(_is_one_of, ("fp16", "bf16", "fp32", "fp64"))
    is_fp8e4nv, is_fp8e5 = map(_is_one_of, ("fp8e4nv", "fp8e5"))
    is_fp8e4b8, is_fp8e4b15, is_fp8e5b16 = map(_is_one_of, _EMULATED)
    is_fp8 = _is_one_of(*FLOAT8_MAX)
    is_standard_floating = _is_one_of(*STANDARD_FP_TYPES)
    is_floating = _is_one_of(*FP_TYPES)
    is_int_signed = _is_one_of(*SINT_TYPES)
    is_int_unsigned = _is_one_of(*UINT_TYPES)
    is_void = _is_one_of("void")
    _is_emulated = _is_one_of(*_EMULATED)

    @staticmethod
    def is_dtype(type_str: str) -> bool:
        """Whether `dtype(type_str)` exists."""
        return type_str in _SCALARS or type_str == "void"

    def is_int(self) -> bool:
        return bool(self.is_int_signed() or self.is_int_unsigned())

    def is_ptr(self) -> bool:
        return isinstance(self, pointer_type)

    def is_block(self) -> bool:
        return isinstance(self, block_type)

    def is_const(self) -> bool:
        return isinstance(self, pointer_type) and self.const

    def kind(self) -> Kind:
        return Kind.BOOLEAN if self.is_bool() else Kind.INTEGRAL if self.is_int() else Kind.FLOATING

    def get_int_min_value(self) -> int:
        return -(1 << (self.int_bitwidth - 1)) if self.is_int_signed() else 0

    def get_int_max_value(self) -> int:
        return self.get_int_min_value() + (1 << self.int_bitwidth) - 1

    @property
    def scalar(self) -> dtype:
        """The type of one element."""
        return self

    def with_element_ty(self, element_ty: dtype) -> dtype:
        """The type of the same shape that holds `element_ty`."""
        return shaped(element_ty, getattr(self, "shape", ()))

    def codegen_name(self) -> str:
        """The type's name in the language."""
        return self._label

    @property
    def cache_key_part(self) -> str:
        return self.name

    def mangle(self) -> str:
        """The type as a kernel's signature spells it."""
        return self._mangled

    def __eq__(self, other: object) -> bool:
        return self.name == other.name if isinstance(other, dtype) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        """The type as a kernel spells it, which is also how errors name it."""
        return self._label


class pointer_type(dtype):
    """The address of an element in global memory. Nothing can be stored through a `const` one."""

    def __init__(self, element_ty: dtype, address_space: int = 1, const: bool = False) -> None:
        if not isinstance(element_ty, dtype) or element_ty.is_void():
            raise TypeError(f"a pointer points to a type of values, not to {element_ty!r}")
        self.element_ty = element_ty
        self.address_space = address_space
        self.const = const
        self.primitive_bitwidth = 64
        prefix = "const_" * const
        self.name = f"{prefix}pointer<{element_ty}>"
        self._label = f"{prefix}pointer<{element_ty!r}>"
        self._mangled = f"*{'k' * const}{element_ty.mangle()}"
        self._ir = f"!tile.ptr<{'i8' if element_ty.is_bool() else element_ty._ir}>"


class block_type(dtype):
    """The type of a tile."""

    def __init__(self, element_ty: dtype, shape: Sequence[int]) -> None:
        self.element_ty = element_ty
        self.shape = tuple(shape)
        self.numel = math.prod(self.shape)
        extents = "x".join(map(str, self.shape))
        self.name = f"<{list(self.shape)}, {element_ty}>"
        self._label = f"{element_ty!r}{list(self.shape)}"
        self._mangled = f"{element_ty.mangle()}{list(self.shape)}"
        self._ir = f"tensor<{extents}x{element_ty._ir}>"

    @property
    def scalar(self) -> dtype:
        return self.element_ty

    @property
    def nbytes(self) -> int:
        return self.numel * self.element_ty.primitive_bitwidth // 8

    def get_block_shapes(self) -> tuple[int, ...]:
        return self.shape


class const:
    """Annotates a pointer parameter through which the kernel stores nothing."""


#: Each scalar type by its name in the language.
SCALAR_TYPES = {row[0]: dtype(name) for name, row in _SCALARS.items()}
int1, int8, int16, int32, int64 = (SCALAR_TYPES[f"int{bits}"] for bits in (1, 8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (SCALAR_TYPES[f"uint{bits}"] for bits in (8, 16, 32, 64))
float16, float32, float64 = (SCALAR_TYPES[f"float{bits}"] for bits in (16, 32, 64))
bfloat16, float8e4nv, float8e5 = (SCALAR_TYPES[name] for name in ("bfloat16", "float8e4nv", "float8e5"))
float8e4b8, float8e4b15, float8e5b16 = map(dtype, _EMULATED)
void = dtype("void")
pi32_t = pointer_type(int32)

_BY_SIGNATURE = {scalar.mangle(): scalar for scalar in SCALAR_TYPES.values()} | {"i1": int1}


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    """The integer type of that width and signedness."""
    bitwidth = operator.index(bitwidth)
    if bitwidth not in (1, 8, 16, 32, 64):
        raise CompilationError(f"there is no integer type of {bitwidth} bits")
    return SCALAR_TYPES[f"{'' if signed or bitwidth == 1 else 'u'}int{bitwidth}"]


def shaped(element: dtype, shape: Sequence[int]) -> dtype:
    """A tile of `element`, or `element` itself if the shape is empty."""
    return block_type(element, shape) if shape else element


def parse_type(text: str) -> dtype:
    """The scalar or pointer type that a signature spells as `text`."""
    if text.startswith("*"):
        is_const = text.startswith("*k")
        return pointer_type(parse_type(text[1 + is_const :]), const=is_const)
    if text not in _BY_SIGNATURE:
        raise CompilationError(f"unknown type '{text}'", notes=[f"the types are {', '.join(_BY_SIGNATURE)}"])
    return _BY_SIGNATURE[text]


def str_to_ty(name: str, c: Any = None) -> dtype:
    """The scalar or pointer type that a signature spells as `name`, such as "*fp16"."""
    return parse_type(name)
