"""What is known of a compiled kernel, at the user's lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .. import _C
from ..backends.compiler import name_of
from ..compiler.kernel import CompiledKernel
from ..runtime.driver import USUAL_CARDS

Place = tuple[str, int]

_PACKAGE = Path(__file__).parents[1]
#: The remarks that tell of lost speed, and those that only tell of a choice not made.
_SLOW = re.compile("not pipelined|one element at a time|crosses threads|serialised|less buffering")
_DECLINED = re.compile(r"\bnot\b|also load|decoded|do without")
#: By compute capability, the most CTAs on a processor, where that is not 32.
_MOST_CTAS = {86: 16, 89: 24, 120: 24}


class Finding(NamedTuple):
    file: str
    line: int
    #: "access", "engine", "buffer", "conversion", "product", "registers", "done" or "declined".
    kind: str
    text: str
    is_slow: bool = False
    #: An index into the explanation's `layouts`.
    layout: int | None = None


class Facts:
    def __init__(self, kernel: CompiledKernel) -> None:
        self.kernel = kernel
        self.head: Place = kernel.src.fn.file, kernel.src.fn.first_line
        found = self._found = json.loads(_C.explain(kernel.asm["tile"], kernel.asm["tile_gpu"]))
        self.layouts: list[dict[str, Any]] = found["layouts"]
        self.buffers = [each | {"place": self.place(each["stack"])} for each in found["buffers"]]
        self.loops: list[dict[str, Any]] = found["loops"]
        self.threads: int = kernel.metadata.num_warps * kernel.metadata.warp_size

        findings = []
        for remark in kernel.remarks:
            is_slow = bool(_SLOW.search(remark.message))
            kind = "declined" if is_slow or _DECLINED.search(remark.message) else "done"
            if not re.fullmatch("(TMA|TDM) makes this (load|store)", remark.message):
                findings.append(
                    Finding(*self.place(remark.stack), kind, "; ".join([remark.message, *remark.notes]), is_slow)
                )
        findings += [Finding(*self.place(fact.pop("stack")), **fact) for fact in found["facts"]]
        if kernel.n_spills:
            findings.append(self._explain_spills())
        self.findings = sorted(dict.fromkeys(findings), key=lambda it: (it.file != self.head[0], it.file, it.line))

    def place(self, stack: Iterable[Sequence[Any]]) -> Place:
        """The innermost of the user's own lines."""
        return next(((at[0], at[1]) for at in stack if not Path(at[0]).is_relative_to(_PACKAGE)), self.head)

    def summary(self) -> list[tuple[str, str]]:
        kernel, metadata = self.kernel, self.kernel.metadata
        cluster = f", in clusters of {metadata.num_ctas}" * (metadata.num_ctas > 1)
        registers = f"{kernel.n_regs} for each thread, and {kernel.n_spills or 'no'} words spilled"
        rows = [
            ("target", name_of(metadata.target)),
            ("warps", f"{metadata.num_warps} for each CTA{cluster}"),
            ("registers", registers if kernel.n_regs else "unknown, since ptxas was not found"),
            ("shared memory", spell_bytes(metadata.shared)),
        ]
        if columns := self._found["used_columns"]:
            rows.append(("tensor memory", f"{columns} of {self._found['tensor_columns']} columns"))
        return [*rows, ("occupancy", self._occupancy())]

    def _occupancy(self) -> str:
        kernel, metadata = self.kernel, self.kernel.metadata
        capability, _, threads, shared_kib = USUAL_CARDS[name_of(metadata.target)]
        # NVIDIA's driver keeps 1 KiB for each CTA, beside the most that one can have.
        kept = 1024 if metadata.target.backend == "cuda" else 0
        limits = {"threads": threads // self.threads, "the hardware's count": _MOST_CTAS.get(capability, 32)}
        if kernel.n_regs:
            # Each quarter of a processor has its own registers, and hands them out 8 for each thread at a time.
            warps = self._found["registers"] // 4 // (-(-kernel.n_regs // 8) * 8 * metadata.warp_size) * 4
            limits["registers"] = warps // metadata.num_warps
        if metadata.shared:
            limits["shared memory"] = (shared_kib * 1024 + kept) // (metadata.shared + kept)
        if columns := self._found["used_columns"]:
            limits["tensor memory"] = self._found["tensor_columns"] >> (columns - 1).bit_length()
        count = min(limits.values())
        causes = " and ".join(name for name, limit in limits.items() if limit == count)
        share = count * self.threads / threads
        return f"{count} CTA{'s' * (count != 1)} on a processor, {share:.0%} of its threads; limited by {causes}"

    def _explain_spills(self) -> Finding:
        text = f"registers spill: {self.kernel.n_spills} words for each thread go to memory"
        if held := self._found["peak_bytes"]:
            each = held // (4 * self.threads * self.kernel.metadata.num_ctas)
            text += f". The tiles that live here take {spell_bytes(held)}, about {each} registers for each thread"
        return Finding(
            *self.place(self._found["peak_stack"]), "registers", f"{text}; use smaller tiles or more warps", True
        )


def spell_bytes(count: int) -> str:
    return f"{count / 1024:.4g} KiB" if count >= 1024 else f"{count} bytes"


def spell_buffer(buffer: dict[str, Any]) -> str:
    size = f"{buffer['bytes'] // 4} columns" if buffer["in_tensor_memory"] else spell_bytes(buffer["bytes"])
    return f"{size}: {f'{slots} of ' if (slots := buffer['slots']) > 1 else ''}{buffer['holds']}"


def spell_layout(layout: dict[str, Any]) -> str:
    """How many lanes, warps and CTAs share each axis."""

    def spread(steps: list[list[int]]) -> str:
        counts = (1 << sum(bool(step[axis]) for step in steps) for axis in range(len(layout["shape"])))
        copies = 1 << sum(not any(step) for step in steps)
        return "x".join(map(str, counts)) + f" ({copies} copies)" * (copies > 1)

    parts = [f"{name} {spread(layout[name.lower()])}" for name in ("lanes", "warps", "CTAs") if layout[name.lower()]]
    return f"{'x'.join(map(str, layout['shape']))} over {', '.join(parts)}"
