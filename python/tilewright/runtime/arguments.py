"""Tells the launcher what kind of thing an argument is. It asks once for each Python type, and once for each dtype."""

from __future__ import annotations

import enum
import re
import sys
from typing import Any

import numpy as np

from .. import _C, language
from ..frontend import ConstexprFunction, KernelSource
from ..tools.tensor_descriptor import TensorDescriptor
from .array import DeviceArray
from .wrappers import TensorWrapper

#: In the order of `Category` in bindings/Arrays.h.
Category = enum.IntEnum(
    "Category",
    "UNKNOWN BOOL INTEGER REAL TUPLE CONSTANT WRAPPED DESCRIPTOR "
    "TENSOR NUMPY DEVICE_ARRAY FOREIGN INTERFACED REINTERPRETED",
    start=0,
)

_CATEGORIES: list[tuple[type | tuple[type, ...], Category]] = [
    ((bool, np.bool_), Category.BOOL),
    ((int, np.integer), Category.INTEGER),
    ((float, np.floating), Category.REAL),
    (tuple, Category.TUPLE),
    ((KernelSource, ConstexprFunction, language.dtype), Category.CONSTANT),
    (language.constexpr, Category.WRAPPED),
    (TensorDescriptor, Category.DESCRIPTOR),
    (np.ndarray, Category.NUMPY),
    (DeviceArray, Category.DEVICE_ARRAY),
    (TensorWrapper, Category.REINTERPRETED),
]

#: By the name that NumPy, ml_dtypes and PyTorch share: the spelling in a signature, and the size in bytes.
_ELEMENTS = {
    "bool": ("u1", 1),
    "bfloat16": ("bf16", 2),
    "float8_e4m3fn": ("fp8e4nv", 1),
    "float8_e5m2": ("fp8e5", 1),
    "float8_e4m3fnuz": ("fp8e4b8", 1),
    "float8_e5m2fnuz": ("fp8e5b16", 1),
    # No library has this one, which arrives by `reinterpret`.
    "float8_e4b15": ("fp8e4b15", 1),
    **{f"float{bits}": (f"fp{bits}", bits // 8) for bits in (16, 32, 64)},
    **{f"int{bits}": (f"i{bits}", bits // 8) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (f"u{bits}", bits // 8) for bits in (8, 16, 32, 64)},
}


def category_of(value: Any) -> int:
    for types, category in _CATEGORIES:
        if isinstance(value, types):
            return category
    if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return Category.TENSOR
    if isinstance(value, type):
        return Category.UNKNOWN
    if hasattr(value, "dtype") and (hasattr(value, "data_ptr") or hasattr(value, "__dlpack__")):
        return Category.FOREIGN
    return Category.INTERFACED if hasattr(value, "__cuda_array_interface__") else Category.UNKNOWN


def exchange_of(kind: type) -> object:
    """DLPack's table of C functions for a type of tensor, or None. Any other subclass may say more in its methods."""
    is_plain = kind.__module__ in ("torch", "torch.nn.parameter") and kind.__name__ in ("Tensor", "Parameter")
    return getattr(kind, "__dlpack_c_exchange_api__", None) if is_plain else None


def numpy_type(spelling: str) -> np.dtype[Any]:
    """The dtype of the elements of a pointer or a descriptor, as a signature spells it. Bytes, if there is none."""
    import ml_dtypes

    element = re.sub(r"^(\*k?|tensordesc<)|\[.*", "", spelling)
    name = next((name for name, (known, _) in _ELEMENTS.items() if known == element), "")
    return np.dtype(getattr(ml_dtypes, name, None) or np.sctypeDict.get(name, np.uint8))


def element_type(dtype: Any) -> tuple[str, int] | None:
    """The spelling and size of a dtype of NumPy, PyTorch or the language, or None if kernels have no such type."""
    if isinstance(dtype, language.dtype):
        return next((element for element in _ELEMENTS.values() if element[0] == dtype.mangle()), None)
    if isinstance(dtype, np.dtype):
        return _ELEMENTS.get(dtype.name) if dtype.isnative else None
    return _ELEMENTS.get(str(dtype).removeprefix("torch."))


def mangle_type(arg: Any, specialize: bool = False) -> Any:
    """The type of `arg` as a signature spells it. With `specialize`, the integer 1 is a constant."""
    return native_specialize_impl(None, arg, False, specialize, True)[0]


def native_specialize_impl(backend: object, arg: Any, is_const: bool, specialize: bool, align: bool) -> tuple[Any, Any]:
    """The type of `arg`, and "D" if a launch would take it for a multiple of 16."""
    spelling, is_aligned = _C.describe(arg, specialize, align)
    return spelling, "D" if is_aligned else None
