"""Types, memory, shapes, arithmetic and loops."""

from builtins import slice, tuple

from ._aggregates import _aggregate as _aggregate
from ._algorithms import histogram
from ._arithmetic import add, clamp, maximum, minimum, mul, sub, where
from ._atomics import atomic_add, atomic_and, atomic_cas, atomic_max, atomic_min, atomic_or, atomic_xchg, atomic_xor
from ._block_pointers import advance, make_block_ptr
from ._casts import cast, full
from ._compile_time import PropagateNan, constexpr, static_assert, static_print
from ._compile_time import unwrap as _unwrap_if_constexpr  # noqa: F401
from ._debugging import device_assert, device_print
from ._descriptors import load_tensor_descriptor, make_tensor_descriptor, store_tensor_descriptor, tensor_descriptor
from ._dot import dot
from ._dot_scaled import dot_scaled
from ._foreign import builtin as builtin
from ._foreign import extern as extern
from ._foreign import extern_elementwise as extern_elementwise
from ._foreign import inline_asm_elementwise
from ._foreign import is_builtin as is_builtin
from ._hints import assume, max_constancy, max_contiguous, multiple_of
from ._literals import arange, num_programs, program_id, to_tensor
from ._mapping import map_elementwise
from ._memory import debug_barrier, load, store
from ._ranges import condition, range, static_range
from ._rearranging import cat, gather, join, split
from ._reductions import associative_scan, reduce
from ._shapes import broadcast, broadcast_to, expand_dims, permute, reshape, trans, view
from ._shapes import item as item
from ._tensor import MAX_ELEMENTS as TRITON_MAX_TENSOR_NUMEL
from ._tensor import tensor
from ._types import (
    bfloat16,
    block_type,
    const,
    dtype,
    float8e4b8,
    float8e4b15,
    float8e4nv,
    float8e5,
    float8e5b16,
    float16,
    float32,
    float64,
    get_int_dtype,
    int1,
    int8,
    int16,
    int32,
    int64,
    pi32_t,
    pointer_type,
    str_to_ty,
    uint8,
    uint16,
    uint32,
    uint64,
    void,
)

#: Libraries use this as a default argument.
CONSTEXPR_0 = constexpr(0)

__all__ = [
    "PropagateNan",
    "TRITON_MAX_TENSOR_NUMEL",
    "add",
    "advance",
    "arange",
    "associative_scan",
    "assume",
    "atomic_add",
    "atomic_and",
    "atomic_cas",
    "atomic_max",
    "atomic_min",
    "atomic_or",
    "atomic_xchg",
    "atomic_xor",
    "bfloat16",
    "block_type",
    "broadcast",
    "broadcast_to",
    "cast",
    "cat",
    "clamp",
    "condition",
    "const",
    "constexpr",
    "debug_barrier",
    "device_assert",
    "device_print",
    "dot",
    "dot_scaled",
    "dtype",
    "expand_dims",
    "float16",
    "float32",
    "float64",
    "float8e4b15",
    "float8e4b8",
    "float8e4nv",
    "float8e5",
    "float8e5b16",
    "full",
    "gather",
    "get_int_dtype",
    "histogram",
    "inline_asm_elementwise",
    "int1",
    "int16",
    "int32",
    "int64",
    "int8",
    "join",
    "load",
    "load_tensor_descriptor",
    "make_block_ptr",
    "make_tensor_descriptor",
    "map_elementwise",
    "max_constancy",
    "max_contiguous",
    "maximum",
    "minimum",
    "mul",
    "multiple_of",
    "num_programs",
    "permute",
    "pi32_t",
    "pointer_type",
    "program_id",
    "range",
    "reduce",
    "reshape",
    "slice",
    "split",
    "static_assert",
    "static_print",
    "static_range",
    "store",
    "store_tensor_descriptor",
    "str_to_ty",
    "sub",
    "tensor",
    "tensor_descriptor",
    "to_tensor",
    "trans",
    "tuple",
    "uint16",
    "uint32",
    "uint64",
    "uint8",
    "view",
    "void",
    "where",
]
