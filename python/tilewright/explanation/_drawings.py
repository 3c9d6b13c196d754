"""Layouts and the memory plan, as SVG."""

from __future__ import annotations

import html
import itertools
from collections.abc import Callable
from typing import Any

from ._findings import Place, spell_buffer

_WIDTH, _HEIGHT, _MOST_CELLS = 256, 128, 32


def draw_layout(layout: dict[str, Any]) -> str:
    """The last two axes, or their corner. A cell is one thread's run. Its hue is the warp, and its shade the lane."""
    shape = [1, *layout["shape"]][-2:]
    lanes, warps = ([[0, *step][-2:] for step in layout[name]] for name in ("lanes", "warps"))
    runs = [min([step[axis] for step in lanes + warps if step[axis]] or [shape[axis]]) for axis in (0, 1)]
    rows, columns = (
        min(-(-extent // run), _MOST_CELLS * 4 // (1 + 3 * (shape[0] > 1)))
        for extent, run in zip(shape, runs, strict=True)
    )
    cells = []
    for row, column in itertools.product(range(rows), range(columns)):
        at = row * runs[0], column * runs[1]
        lane, warp = (
            sum(bool(at[0] & s[0] or at[1] & s[1]) << bit for bit, s in enumerate(steps)) for steps in (lanes, warps)
        )
        colour = f"hsl({(210 + warp * 137) % 360} 60% {82 - 50 * lane // (1 << len(lanes))}%)"
        title = f"<title>from {list(at[-len(layout['shape']) :])}: warp {warp}, lane {lane}</title>"
        cells.append(f'<rect x="{column}" y="{row}" width=".92" height=".92" fill="{colour}">{title}</rect>')
    size = f'width="{_WIDTH}" height="{min(_HEIGHT, 20 * rows)}"'
    return f'<svg {size} viewBox="0 0 {columns} {rows}" preserveAspectRatio="none">{"".join(cells)}</svg>'


def draw_memory(buffers: list[dict[str, Any]], link: Callable[[Place], str]) -> str:
    """Addresses run across, and the kernel's ops down."""
    end = max(buffer["offset"] + buffer["bytes"] for buffer in buffers)
    times = sorted({buffer[edge] for buffer in buffers for edge in ("first", "last")})
    width, height = 640, min(18 * (len(times) - 1), 400)
    shapes = []
    for buffer in buffers:
        x, wide = width * buffer["offset"] / end, max(width * buffer["bytes"] / end, 3)
        top, bottom = (height * times.index(buffer[edge]) / (len(times) - 1) for edge in ("first", "last"))
        label = html.escape(f"line {buffer['place'][1]}, {spell_buffer(buffer)}")
        shapes.append(
            f'<svg {link(buffer["place"])} x="{x:.1f}" y="{top:.1f}" width="{wide:.1f}" height="{bottom - top:.1f}">'
            f'<title>{label}</title><rect width="100%" height="100%"/><text x="4" y="13">{label}</text></svg>'
        )
    return f'<svg class="memory" viewBox="0 0 {width + 3} {height}">{"".join(shapes)}</svg>'
