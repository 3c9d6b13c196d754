"""An explanation as one page. All text goes through `escape`, and the page may run no script but its own."""

from __future__ import annotations

import base64
import hashlib
import os
from collections.abc import Iterator
from html import escape
from pathlib import Path

from . import _drawings, _listings
from ._findings import Facts, Finding, Place, spell_layout


def render(facts: Facts) -> str:
    style, script = (Path(__file__).with_name(name).read_text() for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{escape(facts.kernel.name)}: Tilewright</title><style>{style}</style></head>
<body>{"".join(_Page(facts).body())}<script>{script}</script></body></html>
"""


class _Page:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._numbers: dict[Place, int] = {}

    def body(self) -> Iterator[str]:
        facts = self._facts
        listings = {"tile_gpu": _listings.ir(facts), "Assembly": _listings.assembly(facts)}
        yield f"<header><h1>{escape(facts.kernel.name)}</h1><dl>"
        yield from (f"<div><dt>{name}</dt><dd>{escape(value)}</dd></div>" for name, value in facts.summary())
        yield '</dl></header><main><section id="source" class="pane">'
        if slow := [finding for finding in facts.findings if finding.is_slow]:
            yield "<h2>What may make it slow</h2>"
            yield from (f'<p class="slow" {self._link(it[:2])}>Line {it.line}: {escape(it.text)}</p>' for it in slow)
        used = {place for listing in listings.values() for _, place in listing if place}
        yield from self._source(used | {finding[:2] for finding in facts.findings})
        yield from self._pictures()
        yield "</section>"
        for title, listing in listings.items():
            yield f'<section class="pane listing"><h2>{title}</h2>'
            yield from (f"<pre {self._link(place)}>{escape(text)}</pre>" for text, place in listing)
            yield "</section>"
        yield "</main>"

    def _link(self, place: Place | None) -> str:
        return f'data-line="{self._numbers.setdefault(place, len(self._numbers))}"' if place else ""

    def _source(self, used: set[Place]) -> Iterator[str]:
        last: Place = "", 0
        for place in _listings.source_places(self._facts, used):
            if place[0] != last[0]:
                yield f"<h2>{escape(os.path.basename(place[0]))}</h2>"
            elif place[1] != last[1] + 1:
                yield "<hr>"
            last = place
            text = escape(_listings.source_line(self._facts, place))
            yield f'<div {self._link(place)} tabindex="0"><pre><i>{place[1]}</i>{text}</pre>'
            yield from (_finding(finding) for finding in self._facts.findings if finding[:2] == place)
            yield "</div>"

    def _pictures(self) -> Iterator[str]:
        facts = self._facts
        if facts.loops:
            yield "<h2>One iteration of each loop</h2>"
        for loop in facts.loops:
            role = f", role {loop['role']}" * (loop["role"] is not None)
            yield f'<div class="loop"><b>Line {facts.place(loop["stack"])[1]}{role}</b>'
            for step in loop["steps"]:
                yield f'<span class="{step["kind"]}" {self._link(facts.place(step["stack"]))}>{step["kind"]}</span>'
            yield "</div>"
        for title, is_tensor in ("Shared", False), ("Tensor", True):
            if buffers := [buffer for buffer in facts.buffers if buffer["in_tensor_memory"] == is_tensor]:
                yield f"<h2>{title} memory <small>addresses across, time down</small></h2>"
                yield _drawings.draw_memory(buffers, self._link)
        if facts.layouts:
            yield "<h2>Layouts <small>a hue for each warp, a shade for each lane; a corner of large tiles</small></h2>"
        for number, layout in enumerate(facts.layouts):
            caption = f"<figcaption>L{number}: {spell_layout(layout)}</figcaption>"
            yield f'<figure id="L{number}">{_drawings.draw_layout(layout)}{caption}</figure>'


def _finding(it: Finding) -> str:
    layout = f' <a href="#L{it.layout}">L{it.layout}</a>' * (it.layout is not None)
    mood = "slow" if it.is_slow else "declined" if it.kind == "declined" else ""
    return f'<p class="finding {mood}">{escape(it.text)}{layout}</p>'
