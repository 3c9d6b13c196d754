"""Atomic updates of global memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..errors import CompilationError
from ._arithmetic import apply, compare, logical_and, logical_not, where
from ._casts import convert, reinterpret
from ._compile_time import unwrap
from ._emitter import emitter
from ._literals import literal, to_tensor
from ._memory import as_mask, load, writable_pointee
from ._reductions import reduce_or
from ._shapes import expand
from ._tensor import choice, describe, emit, method, tensor
from ._types import dtype, get_int_dtype, int1, int16, pointer_type

# Values of the tile dialect's enums.
_KINDS = {"add": 0, "and": 1, "or": 2, "xor": 3, "smax": 4, "smin": 5, "umax": 6, "umin": 7, "xchg": 8, "cas": 9}
_ORDERINGS = {None: 3, "": 3, "relaxed": 0, "acquire": 1, "release": 2, "acq_rel": 3}
_SCOPES = {None: 1, "": 1, "cta": 0, "gpu": 1, "sys": 2}


def _is_word(type: dtype) -> bool:
    return type.is_int() and type.int_bitwidth >= 32


def _is_number(type: dtype) -> bool:
    return _is_word(type) or type.is_standard_floating()


# Operation: the test of the types that it takes, and those in words.
_NUMBERS = (_is_number, "integers of 32 or 64 bits and floats of 16 bits or more")
_TYPES: dict[str, tuple[Callable[[dtype], bool], str]] = {
    **dict.fromkeys(("add", "max", "min"), _NUMBERS),
    **dict.fromkeys(("and", "or", "xor"), (_is_word, "integers of 32 or 64 bits")),
    "xchg": (lambda type: type.primitive_bitwidth >= 32, "types of 32 or 64 bits"),
    "cas": (lambda type: type.primitive_bitwidth >= 16, "types of 16 bits or more"),
}


class _Site:
    """The addresses that one of the user's atomics updates, and how it is ordered."""

    def __init__(self, operation: str, pointer: Any, sem: Any, scope: Any) -> None:
        self.pointer: tensor = pointer
        self.pointee = writable_pointee(pointer, f"atomic_{operation}")
        takes, in_words = _TYPES[operation]
        if not takes(self.pointee):
            raise CompilationError(f"atomic_{operation} cannot update {self.pointee!r}", notes=[f"it takes {in_words}"])
        self._order = {
            "ordering": f"{choice(sem, _ORDERINGS, 'sem')} : i32",
            "scope": f"{choice(scope, _SCOPES, 'scope')} : i32",
        }

    def spread(self, value: tensor, what: str) -> tensor:
        try:
            return expand(value, self.pointer.shape, what)
        except CompilationError as error:
            error.notes.append(f"the atomic goes through {describe(self.pointer)}")
            raise

    def operand(self, value: Any) -> tensor:
        return self.spread(convert(to_tensor(value), self.pointee), "the value")

    def update(self, kind: str, value: tensor, mask: tensor | None, expected: tensor | None = None) -> tensor:
        """Emits one atomic, which sees memory as the type of `value`."""
        operands = [convert(self.pointer, pointer_type(value.dtype)), value]
        operands += [operand for operand in (expected, mask) if operand is not None]
        sizes = f"array<i32: 1, 1, {int(expected is not None)}, {int(mask is not None)}>"
        attributes = self._order | {"kind": f"{_KINDS[kind]} : i32", "operandSegmentSizes": sizes}
        return emit("tile.atomic", operands, value.type, **attributes)


def _extremum_by_sign(site: _Site, operation: str, value: tensor, mask: tensor | None) -> tensor:
    """As integers, floats without a sign bit are in order, and those with one are in reverse."""
    bits = reinterpret(value, get_int_dtype(value.dtype.primitive_bitwidth, signed=True))
    is_negative = compare("<", bits, 0)
    kinds = ("smax", "umin") if operation == "max" else ("smin", "umax")
    positive, negative = (
        site.update(kind, bits, chosen if mask is None else logical_and(chosen, mask))
        for kind, chosen in zip(kinds, (logical_not(is_negative), is_negative), strict=True)
    )
    return reinterpret(where(is_negative, negative, positive), value.dtype)


def _extremum_by_retry(site: _Site, operation: str, value: tensor, mask: tensor | None) -> tensor:
    """No integer atomic but `cas` has 16 bits, so each element retries until nothing came between."""
    ir = emitter()
    mask = literal(1, int1, value.shape) if mask is None else mask
    first = reinterpret(load(site.pointer, mask, volatile=True), int16)
    types = [first.type, mask.type]

    test, arguments = ir.new_block(types)
    with ir.inside(test):
        ir.create("scf.condition", [reduce_or(tensor(arguments[1], mask.type), None).handle, *arguments])
    body, arguments = ir.new_block(types)
    with ir.inside(body):
        old, pending = map(tensor, arguments, types)
        wanted = apply(f"{operation}imum", reinterpret(old, value.dtype), value)
        seen = site.update("cas", reinterpret(wanted, int16), pending, expected=old)
        failed = logical_and(pending, compare("!=", seen, old))
        ir.create("scf.yield", [where(failed, seen, old).handle, failed.handle])
    last, _ = ir.create("scf.while", [first.handle, mask.handle], types, regions=[test, body])
    return reinterpret(tensor(last, first.type), value.dtype)


def _atomic(operation: str, summary: str) -> Callable[..., tensor]:
    def function(pointer: Any, val: Any, mask: Any = None, sem: str | None = None, scope: str | None = None) -> tensor:
        site = _Site(operation, pointer, sem, scope)
        value = site.operand(val)
        live = None if unwrap(mask) is None else site.spread(as_mask(mask), "the mask")
        if operation not in ("max", "min"):
            return site.update(operation, value, live)
        if value.dtype.is_int():
            return site.update(("s" if value.dtype.is_int_signed() else "u") + operation, value, live)
        extremum = _extremum_by_retry if value.dtype.primitive_bitwidth == 16 else _extremum_by_sign
        return extremum(site, operation, value, live)

    function.__name__ = function.__qualname__ = f"atomic_{operation}"
    function.__doc__ = f"{summary} Returns the old values, and zero where `mask` is false."
    return method(function)


atomic_add = _atomic("add", "Adds `val` to memory.")
atomic_max = _atomic("max", "Raises memory to at least `val`.")
atomic_min = _atomic("min", "Lowers memory to at most `val`.")
atomic_and = _atomic("and", "Clears the bits of memory that are clear in `val`.")
atomic_or = _atomic("or", "Sets the bits of memory that are set in `val`.")
atomic_xor = _atomic("xor", "Inverts the bits of memory that are set in `val`.")
atomic_xchg = _atomic("xchg", "Writes `val` to memory.")


@method
def atomic_cas(pointer: Any, cmp: Any, val: Any, sem: str | None = None, scope: str | None = None) -> tensor:
    """Writes `val` where memory holds the bits of `cmp`. Returns the old values."""
    site = _Site("cas", pointer, sem, scope)
    return site.update("cas", site.operand(val), None, expected=site.operand(cmp))
