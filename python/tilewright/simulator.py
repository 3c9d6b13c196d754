"""What only the simulator offers. docs/simulator.md describes it."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import _C
from .runtime.arguments import element_type

__all__ = ["Counts", "Line", "RaceWarning", "TensorMap", "count", "expose", "run_llvm"]


class RaceWarning(RuntimeWarning):
    """Two programs wrote different values to one address, and no atomic ordered them."""


class Line(NamedTuple):
    """A line of a kernel's source. IR that has no line tables is all at `Line("", 0)`."""

    file: str
    line: int


@dataclasses.dataclass(frozen=True)
class Counts:
    """What some code cost. A request is one memory instruction of one warp. Counts can be added."""

    global_requests: int = 0
    #: The 32-byte sectors that those requests moved, and the bytes of them that were asked for.
    sectors: int = 0
    bytes_used: int = 0
    shared_requests: int = 0
    #: The passes over the banks that those requests took, beyond the fewest for their width.
    bank_conflicts: int = 0
    #: One for all the threads that pass a barrier together.
    barriers: int = 0
    #: One for each warp's `mma.sync`, MFMA or WMMA, each warp group's `wgmma`, and each `tcgen05.mma`.
    matrix_instructions: int = 0
    #: The bytes of global memory that TMA or the TDM read and wrote. A multicast reads them once.
    tma_bytes_loaded: int = 0
    tma_bytes_stored: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(*map(sum, zip(dataclasses.astuple(self), dataclasses.astuple(other), strict=True)))


#: The dicts of the open `count` blocks. The launcher counts while there are any.
_tallies: contextvars.ContextVar[tuple[dict[Line, Counts], ...]] = contextvars.ContextVar("tallies", default=())


@contextlib.contextmanager
def count() -> Iterator[dict[Line, Counts]]:
    """Gives a dict, to which each simulated launch in the block adds the counts of its lines."""
    counts: dict[Line, Counts] = {}
    token = _tallies.set((*_tallies.get(), counts))
    try:
        yield counts
    finally:
        _tallies.reset(token)


def _record(location: str, *numbers: int) -> None:
    """Called by the launcher for each place that has counts. The innermost of the user's own lines gets them."""
    frames = re.findall(r"^(?:note: called from )?(.*):(\d+):\d+$", location, re.MULTILINE)
    lines = (Line(file, int(line)) for file, line in frames if not Path(file).is_relative_to(Path(__file__).parent))
    line = next(lines, Line("", 0))
    for counts in _tallies.get():
        counts[line] = counts.get(line, Counts()) + Counts(*numbers)


class _Parameter(NamedTuple):
    name: str
    #: As the launch recipe spells it, and as a signature does.
    kind: str
    type: str
    value: Any
    element_size: int = 1


def _kind(spelling: str) -> str:
    return spelling.replace("u", "i").replace("fp", "f")


def _parameter(name: str, value: Any) -> _Parameter:
    if value is None:
        return _Parameter(name, "pointer", "u64", 0)
    spelling, size = element_type(getattr(value, "dtype", None)) or ("", 0)
    if spelling and not isinstance(value, np.generic):
        return _Parameter(name, "pointer", f"*{spelling}", value, size)
    if not spelling or spelling.startswith("fp8"):
        raise TypeError(f"argument '{name}' must be an array, None or a typed scalar such as np.int32(7): {value!r}")
    return _Parameter(name, _kind(spelling), spelling, value.item())


#: The arrays of the open `expose` blocks.
_exposed: contextvars.ContextVar[tuple[_Parameter, ...]] = contextvars.ContextVar("exposed", default=())


@contextlib.contextmanager
def expose(*arrays: Any) -> Iterator[None]:
    """Lets simulated launches in the block reach `arrays` through pointers that they load or compute.

    Arrays from `to_device` need no exposing. A launch on a GPU is not affected.
    """
    added = []
    for array in arrays:
        if isinstance(array, np.generic) or not element_type(getattr(array, "dtype", None)):
            raise TypeError(f"expose takes arrays, not {type(array).__name__}")
        added.append(_parameter("<an exposed array>", array))
    token = _exposed.set((*_exposed.get(), *added))
    try:
        yield
    finally:
        _exposed.reset(token)


def _exposed_spans() -> list[tuple[Any, ...]]:
    """Called by the launcher. Gives each array with its start, end, whether it is read-only, and element size."""
    return [(it.value, *_C.span_of(it.type, it.value), it.element_size) for it in _exposed.get()]


@dataclasses.dataclass(frozen=True)
class TensorMap:
    """An argument of `run_llvm` for a parameter that is a tensor map. All lists are outermost first.

    It is an im2col map if it has corners, and then `box` is the pixels and the channels.
    """

    array: np.ndarray[Any, Any]
    box: Sequence[int]
    swizzle_bytes: int = 0
    fills_nan: bool = False
    lower: Sequence[int] = ()
    upper: Sequence[int] = ()
    element_strides: Sequence[int] = ()
    #: The extents that the map declares, if they are not the array's.
    shape: Sequence[int] | None = None
    #: Whether each byte is two 4-bit values, which a load pads to a byte each. `box` and `shape` then count values.
    padded_fp4: bool = False

    def _describe(self, name: str, parameter: int) -> dict[str, Any]:
        """The map as a launch recipe has it, if that parameter is the array."""
        spelling, size = element_type(self.array.dtype) or ("", 0)
        if self.array.size and self.array.shape[-1] > 1 and self.array.strides[-1] != size:
            raise ValueError(f"the last dimension of '{name}' must be contiguous")
        shape = [*self.array.shape[:-1], 2 * self.array.shape[-1]] if self.padded_fp4 else self.array.shape
        return {
            "name": name,
            "element": "i8" if size == 1 else _kind(spelling),
            "unsigned": spelling.startswith("u"),
            "address": f"${parameter}",
            "shape": [str(extent) for extent in self.shape or shape],
            "strides": [str(stride) for stride in self.array.strides[:-1]],
            "swizzle_bytes": self.swizzle_bytes,
            "fills_nan": self.fills_nan,
            "padded_fp4": self.padded_fp4,
        } | {field: list(getattr(self, field)) for field in ("box", "lower", "upper", "element_strides")}


def run_llvm(
    text: str,
    name: str,
    grid: Sequence[int],
    threads: int,
    shared_bytes: int,
    arguments: Sequence[Any] | Mapping[str, Any],
    *,
    target: str | None = None,
    copies_need_fences: bool = True,
    strict_tcgen05: bool = True,
) -> None:
    """Simulates the kernel `name` of the LLVM IR in `text`, and raises RuntimeError on a fault.

    There is one argument for each of the kernel's parameters: an array, None for a null pointer, a `TensorMap`, or a
    NumPy scalar of the parameter's type. Reports call them by their keys in a mapping, or else "arg0", "arg1" and so
    on. Without `copies_need_fences`, a `wgmma` may read what `cp.async` wrote with no proxy fence between, as in
    Triton's code. Without `strict_tcgen05`, `tcgen05` may depart from PTX's text as that code does: it needs no
    `tcgen05.fence`, for one.

    If the kernel declares a cluster, `grid` counts clusters, while `threads` and `shared_bytes` are for one CTA.
    `target`, such as "gfx942", is for a kernel that has no "target-cpu" attribute.
    """
    if target is not None:
        if not re.fullmatch(r"(gfx|sm_)[0-9a-z]+", target):
            raise ValueError(f"target must be a name such as 'gfx942' or 'sm_90a', not {target!r}")
        text += f'\ndeclare void @tilewright.target() "target-cpu"="{target}"\n'
    named = arguments if isinstance(arguments, Mapping) else {f"arg{i}": value for i, value in enumerate(arguments)}
    parameters = [_parameter(label, value) for label, value in named.items() if not isinstance(value, TensorMap)]
    maps = []
    for label, value in named.items():
        if isinstance(value, TensorMap):
            # The array is one more parameter of the launch, which the kernel does not take.
            parameters.append(_parameter(label, value.array))
            maps.append(value._describe(label, len(parameters) - 1))
    variant = {"entry": name, "threads": threads, "shared_bytes": shared_bytes, "guards": [], "maps": maps}
    recipe = {
        "version": 1,
        "name": name,
        "target": "simulator",
        "parameters": [{"name": parameter.name, "kind": parameter.kind} for parameter in parameters],
        "variants": [variant | {"grid": ["grid.x", "grid.y", "grid.z"]}],
    }
    values = [(parameter.name, parameter.type, parameter.value) for parameter in parameters]
    sizes = {number: parameter.element_size for number, parameter in enumerate(parameters)}
    kernel = _C.load(_C.SIMULATOR, json.dumps(recipe), text)
    _C.simulate(name, kernel, grid, values, sizes, copies_need_fences, strict_tcgen05)
