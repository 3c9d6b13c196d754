"""What only the simulator offers. docs/simulator.md describes it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _C
from .runtime.arguments import element_type

__all__ = ["run_llvm"]


class _Module:
    """LLVM IR, in the shape that the launcher expects of a compiled kernel."""

    def __init__(self, text: str, recipe: dict[str, Any]) -> None:
        self._loaded = _C.load(_C.SIMULATOR, json.dumps(recipe), text)

    def _load(self, device: int) -> object:
        return self._loaded


def _parameter(name: str, value: Any) -> tuple[str, str, Any]:
    """An argument's kind in the launch recipe, its type in a signature, and its value."""
    if value is None:
        return "pointer", "u64", 0
    element = element_type(value.dtype) if hasattr(value, "dtype") else None
    if element and not isinstance(value, np.generic):
        return "pointer", f"*{element[0]}", value
    if element is None or element[0].startswith("fp8"):
        raise TypeError(f"argument '{name}' must be an array, None or a typed scalar such as np.int32(7): {value!r}")
    spelling = element[0]
    return spelling.replace("u", "i").replace("fp", "f"), spelling, value.item()


def run_llvm(
    text: str,
    name: str,
    grid: Sequence[int],
    threads: int,
    shared_bytes: int,
    arguments: Sequence[Any] | Mapping[str, Any],
) -> None:
    """Simulates the kernel `name` of the LLVM IR in `text`, and raises RuntimeError on a fault.

    There is one argument for each of the kernel's parameters: an array, None for a null pointer, or a NumPy scalar of
    the parameter's type. Reports call them by their keys in a mapping, or else "arg0", "arg1" and so on.
    """
    named = arguments if isinstance(arguments, Mapping) else {f"arg{i}": value for i, value in enumerate(arguments)}
    parameters = {label: _parameter(label, value) for label, value in named.items()}
    variant = {"entry": name, "threads": threads, "shared_bytes": shared_bytes, "guards": []}
    recipe = {
        "version": 1,
        "name": name,
        "target": "simulator",
        "parameters": [{"name": label, "kind": kind} for label, (kind, _, _) in parameters.items()],
        "variants": [variant | {"grid": ["grid.x", "grid.y", "grid.z"]}],
    }
    values = [(label, spelling, value) for label, (_, spelling, value) in parameters.items()]
    _C.relaunch(name, _Module(text, recipe), grid, values, None, None)
