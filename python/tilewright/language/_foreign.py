"""Code from outside the language: inline assembly, functions of bitcode libraries, and Python extensions.

An extension hands its `_semantic` or `_builder` argument on to what it calls. Neither carries anything here.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import CompilationError
from ._compile_time import unwrap
from ._emitter import emitter, quoted
from ._literals import to_tensor
from ._shapes import broadcast_all
from ._tensor import Function, constant, constant_int, describe, emit, scalar_type, tensor
from ._types import dtype, shaped

#: For each list of operand types, a function's symbol and its result type.
Overloads = Mapping[tuple[dtype, ...], tuple[str, dtype]]

_MAX_PACK = 1024


def builtin(fn: Function) -> Function:
    """Lets kernels call the Python function `fn`, which runs while they compile."""
    fn.__triton_builtin__ = True  # type: ignore[attr-defined]
    return fn


def extern(fn: Function) -> Function:
    """The same as `builtin`, for a function that calls `extern_elementwise`."""
    return builtin(fn)


def is_builtin(fn: Any) -> bool:
    """Whether `fn` is a function of the language, or was marked with `builtin`."""
    home = str(getattr(fn, "__module__", ""))
    return getattr(fn, "__triton_builtin__", False) or home.startswith((__package__, "triton.language"))


def _operands(args: Any) -> list[tensor]:
    args = unwrap(args)
    values = [to_tensor(value) for value in (args if isinstance(args, tuple) else [args])]
    return broadcast_all(*values) if values else []


def _text(value: Any, what: str) -> str:
    value = unwrap(value)
    if not isinstance(value, str):
        raise CompilationError(f"{what} must be a string, not {describe(value)}")
    return quoted(value)


def _purity(is_pure: Any) -> dict[str, str]:
    return {"pure": "unit"} if constant(is_pure, "is_pure") else {}


def inline_asm_elementwise(
    asm: str,
    constraints: str,
    args: Sequence[Any],
    dtype: Any,
    is_pure: bool,
    pack: int,
    _semantic: Any = None,
    _builder: Any = None,
) -> Any:
    """Runs `asm` for each `pack` elements of `args`. A tuple of types gives a tuple of results."""
    operands, wanted, count = _operands(args), unwrap(dtype), constant_int(pack, "pack")
    if not 1 <= count <= _MAX_PACK:
        raise CompilationError(f"pack must be from 1 to {_MAX_PACK}, not {count}")
    shape = operands[0].shape if operands else ()
    types = [shaped(scalar_type(type), shape) for type in (wanted if isinstance(wanted, tuple) else [wanted])]
    attributes = _purity(is_pure) | {"pack": f"{count} : i32"}
    attributes |= {"text": _text(asm, "the assembly"), "constraints": _text(constraints, "the constraints")}
    handles = emitter().create("tile.inline_asm", [operand.handle for operand in operands], types, attributes)
    results = tuple(map(tensor, handles, types))
    return results if isinstance(wanted, tuple) else results[0]


def no_overload(name: str, given: Sequence[dtype], overloads: Overloads) -> CompilationError:
    def listed(types: Sequence[dtype]) -> str:
        return f"({', '.join(map(repr, types))})"

    return CompilationError(
        f"{name} does not take {listed(given)}",
        notes=[f"it takes {' or '.join(map(listed, overloads))}", "help: convert the operands with .to()"],
    )


def extern_elementwise(
    lib_name: str,
    lib_path: str,
    args: Sequence[Any],
    arg_type_symbol_dict: Overloads,
    is_pure: bool,
    _semantic: Any = None,
    _builder: Any = None,
) -> tensor:
    """For each element, calls the overload for the types of `args`. It is sought in libdevice and `extern_libs`."""
    operands = _operands(args)
    types = tuple(operand.dtype for operand in operands)
    if types not in arg_type_symbol_dict:
        raise no_overload("this external function", types, arg_type_symbol_dict)
    symbol, result = arg_type_symbol_dict[types]
    type = shaped(scalar_type(result), operands[0].shape if operands else ())
    return emit("tile.extern_call", operands, type, symbol=_text(symbol, "the symbol"), **_purity(is_pure))
