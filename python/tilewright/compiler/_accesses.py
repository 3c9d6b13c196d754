"""Tells PyTorch which arguments a user's kernel writes.

PyTorch finds that out by walking Triton's IR. It is shown a function with the same arrays as parameters, a `tt.load` of
each that the kernel may read, and a `tt.store` to each that it may write.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any


def _with_id(number: int, **members: Any) -> Any:
    return SimpleNamespace(id=lambda: number, **members)


def _operation(name: str, block: Any, operands: list[Any], results: list[Any], regions: list[Any]) -> Any:
    return SimpleNamespace(
        get_name=lambda: name,
        get_block=lambda: block,
        get_num_operands=lambda: len(operands),
        get_operand=operands.__getitem__,
        get_num_results=lambda: len(results),
        get_result=results.__getitem__,
        get_num_regions=lambda: len(regions),
        get_region=regions.__getitem__,
    )


@dataclasses.dataclass
class Accesses:
    name: str
    #: For each array: its type, and whether it is read and written.
    arrays: list[tuple[str, bool, bool]]

    def verify(self) -> bool:
        return True

    def walk(self, visit: Callable[[Any], object]) -> None:
        """Visits the function's operations, and then the function."""
        parameters: list[Any] = []
        region = _with_id(0)
        block = _with_id(
            0, get_parent=lambda: region, get_num_arguments=parameters.__len__, get_argument=parameters.__getitem__
        )
        body: list[Any] = []
        for spelling, is_read, is_written in self.arrays:
            array = _with_id(len(parameters))
            # In Triton's IR, a descriptor is followed by its shape and its strides.
            rank = spelling.count(",") + 1 if spelling.startswith("tensordesc<") else 0
            parameters += [_with_id(len(parameters) + offset) for offset in range(1 + 2 * rank)]
            body += [_operation("tt.load", block, [array], [_with_id(-1 - len(body))], [])] * is_read
            # PyTorch would rewrite the source of a kernel with a single store, to fuse an epilogue into it.
            body += [_operation("tt.store", block, [array], [], [])] * 2 * is_written
        function = _operation("tt.func", None, [], [], [region])
        function.get_str_attr = lambda name: self.name
        for operation in *body, _operation("tt.return", block, [], [], []), function:
            visit(operation)
