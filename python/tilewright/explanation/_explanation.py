"""An explanation, and its text."""

from __future__ import annotations

import itertools
import os
import shutil
import textwrap
from collections.abc import Iterator

from ..compiler.kernel import CompiledKernel
from . import _page
from ._findings import Facts, Finding, spell_buffer, spell_layout
from ._listings import source_line


class Explanation:
    """Print it, or write its `html()` to a file."""

    def __init__(self, kernel: CompiledKernel) -> None:
        self._facts = Facts(kernel)
        #: In the order of the source.
        self.findings: list[Finding] = self._facts.findings
        self.layouts = [spell_layout(layout) for layout in self._facts.layouts]

    def html(self) -> str:
        """One page that needs no other file."""
        return _page.render(self._facts)

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        facts = self._facts
        yield facts.kernel.name
        yield from (f"  {name:15}{value}" for name, value in facts.summary())
        if slow := [finding for finding in self.findings if finding.is_slow]:
            yield "\nWhat may make it slow"
            yield from (_wrap(f"  {os.path.basename(it.file)}:{it.line}: ", it.text) for it in slow)
        for file, findings in itertools.groupby(self.findings, lambda finding: finding.file):
            yield f"\n{file}"
            for line, own in itertools.groupby(findings, lambda finding: finding.line):
                yield f"{line:5} | {source_line(facts, (file, line)).strip()}"
                for it in own:
                    yield _wrap(
                        f"      {'!' if it.is_slow else ' '}   ", it.text + f" [L{it.layout}]" * (it.layout is not None)
                    )
        if self.layouts:
            yield "\nLayouts"
            yield from (f"  L{number}  {layout}" for number, layout in enumerate(self.layouts))
        if facts.buffers:
            yield "\nBuffers, which share memory where their lives do not meet"
            for buffer in sorted(facts.buffers, key=lambda buffer: -buffer["bytes"]):
                yield f"  line {buffer['place'][1]}: {spell_buffer(buffer)}"


def _wrap(start: str, text: str) -> str:
    return textwrap.fill(
        text, shutil.get_terminal_size((120, 0)).columns, initial_indent=start, subsequent_indent=" " * 12
    )
