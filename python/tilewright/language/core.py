"""Types, memory, shapes, arithmetic and loops."""

from ._arithmetic import add, clamp, maximum, minimum, mul, sub, where
from ._casts import cast, full
from ._compile_time import PropagateNan, constexpr, static_assert, static_print
from ._descriptors import load_tensor_descriptor, store_tensor_descriptor, tensor_descriptor
from ._dot import dot
from ._hints import assume, max_constancy, max_contiguous, multiple_of
from ._literals import arange, num_programs, program_id, to_tensor
from ._memory import debug_barrier, load, store
from ._ranges import range, static_range
from ._reductions import associative_scan, reduce
from ._shapes import broadcast, broadcast_to, expand_dims, permute, reshape, trans, view
from ._tensor import tensor
from ._types import (
    bfloat16,
    block_type,
    const,
    dtype,
    float8e4nv,
    float8e5,
    float16,
    float32,
    float64,
    get_int_dtype,
    int1,
    int8,
    int16,
    int32,
    int64,
    pointer_type,
    uint8,
    uint16,
    uint32,
    uint64,
)

__all__ = [
    "PropagateNan",
    "add",
    "arange",
    "associative_scan",
    "assume",
    "bfloat16",
    "block_type",
    "broadcast",
    "broadcast_to",
    "cast",
    "clamp",
    "const",
    "constexpr",
    "debug_barrier",
    "dot",
    "dtype",
    "expand_dims",
    "float16",
    "float32",
    "float64",
    "float8e4nv",
    "float8e5",
    "full",
    "get_int_dtype",
    "int1",
    "int16",
    "int32",
    "int64",
    "int8",
    "load",
    "load_tensor_descriptor",
    "max_constancy",
    "max_contiguous",
    "maximum",
    "minimum",
    "mul",
    "multiple_of",
    "num_programs",
    "permute",
    "pointer_type",
    "program_id",
    "range",
    "reduce",
    "reshape",
    "static_assert",
    "static_print",
    "static_range",
    "store",
    "store_tensor_descriptor",
    "sub",
    "tensor",
    "tensor_descriptor",
    "to_tensor",
    "trans",
    "uint16",
    "uint32",
    "uint64",
    "uint8",
    "view",
    "where",
]
