"""Who runs the code: the warps of a role, and the CTAs of a program."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ..frontend.values import map_leaves, tensors_in
from ..language._compile_time import unwrap
from ..language._emitter import emitter
from ..language._tensor import constant_ints, describe, tensor
from ._operands import array
from ._steps import Steps, is_power_of_2

_REGISTERS_OF_AN_SM = 65536


def num_warps() -> int:
    """The warps of the current role, or outside any role those of the launch."""
    return emitter().num_warps


def num_ctas() -> int:
    """The CTAs of one program."""
    return int(getattr(emitter().options, "num_ctas", 1))


def cluster_steps(steps: Steps, rank: int) -> Steps:
    """One step for each bit of a CTA's number. If none is given, the CTAs hold copies."""
    if steps and 1 << len(steps) != num_ctas():
        raise CompilationError(f"this is laid out for {1 << len(steps)} CTAs, but num_ctas is {num_ctas()}")
    return steps or ((0,) * rank,) * (num_ctas().bit_length() - 1)


def roles(functions: Any, warps: Any, registers: Any = None) -> Any:
    """Runs each (function, arguments) on its own warps, side by side, and returns what the first returns.

    The first runs on the kernel's own warps. `warps` and `registers` have an entry for each of the others. With no
    `registers`, all roles get the same.
    """
    ir, functions = emitter(), unwrap(functions)
    if not (isinstance(functions, tuple) and functions and all(map(_is_call, functions))):
        raise CompilationError(f"roles takes a list of (function, tuple of arguments), not {describe(functions)}")
    counts = constant_ints(warps, "each number of warps")
    if not all(map(is_power_of_2, counts)) or max(counts, default=1) > 32:
        raise CompilationError(f"the warps of a role must be a power of two up to 32, but they are {list(counts)}")
    if unwrap(registers) is None:
        groups = -(-(num_warps() + sum(counts)) // 4)
        registers = (min(_REGISTERS_OF_AN_SM // (128 * groups), 255) // 8 * 8,) * len(counts)
    budgets = constant_ints(registers, "each number of registers")
    if not len(counts) == len(budgets) == len(functions) - 1:
        raise CompilationError(
            f"warps and registers need {len(functions) - 1} entries, one for each role but the first, "
            f"but have {len(counts)} and {len(budgets)}"
        )
    if any(budget not in range(24, 257, 8) for budget in budgets):
        raise CompilationError(f"a role's registers must be a multiple of 8 from 24 to 256, not {list(budgets)}")

    own, blocks, results = ir.num_warps, [], []
    for (function, arguments), count in zip(functions, (own, *counts), strict=True):
        blocks.append(ir.new_block()[0])
        ir.num_warps = count
        with ir.inside(blocks[-1]):
            results.append(ir.call(function, *arguments))
            if len(results) > 1 and results[-1] is not None:
                raise CompilationError("only the first role can return a value", notes=["help: pass it in a buffer"])
            ir.create("tile_gpu.end_role", [value.handle for value in tensors_in(results[-1])])
    ir.num_warps = own
    attributes = {"warps": array(32, counts), "registers": array(32, budgets)}
    handles = iter(ir.create("tile_gpu.roles", [], [x.type for x in tensors_in(results[0])], attributes, blocks))
    return map_leaves(lambda leaf: tensor(next(handles), leaf.type) if isinstance(leaf, tensor) else leaf, results[0])


def _is_call(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) == 2 and callable(entry[0]) and isinstance(entry[1], tuple)
