"""The source, the IR and the assembly, with the user's line for each of their own."""

from __future__ import annotations

import codecs
import linecache
import re

from ._findings import Facts, Place

Listing = list[tuple[str, Place | None]]

_QUOTED = r'"((?:[^"\\]|\\.)*)"'


def source_line(facts: Facts, place: Place) -> str:
    """The kernel's own text is as it was compiled, even if its file has changed."""
    own, index = facts.kernel.src.fn.src.splitlines(), place[1] - facts.head[1]
    return own[index] if place[0] == facts.head[0] and 0 <= index < len(own) else linecache.getline(*place).rstrip()


def source_places(facts: Facts, used: set[Place]) -> list[Place]:
    """All of the kernel, and then the lines of other functions that are `used`."""
    own = [(facts.head[0], facts.head[1] + index) for index in range(len(facts.kernel.src.fn.src.splitlines()))]
    return own + sorted(place for place in used.difference(own) if place[1])


def ir(facts: Facts) -> Listing:
    text = facts.kernel.asm["tile_gpu"]
    aliases = dict(re.findall(r"^(#loc\d*) = (.*)$", text, re.MULTILINE))

    def stack(location: str) -> list[Place]:
        found = re.findall(rf"{_QUOTED}(?::(\d+))?|(#loc\d*)", location)
        return [
            place
            for file, line, alias in found
            for place in (stack(aliases[alias]) if alias else [(_unescape_mlir(file), int(line))] if line else [])
        ]

    listing: Listing = []
    for line in text.splitlines():
        if line and not line.startswith("#loc"):
            last = re.search(r" loc\((#loc\d*)\)$", line)
            listing.append(
                (re.sub(r" loc\((#loc\d*|unknown)\)", "", line), facts.place(stack(last[1])) if last else None)
            )
    return listing


def assembly(facts: Facts) -> Listing:
    text = facts.kernel.asm.get("ptx") or facts.kernel.asm["amdgcn"]
    files = {}
    for number, *parts in re.findall(rf"^\s*\.file\s+(\d+) {_QUOTED}(?: {_QUOTED})?", text, re.MULTILINE):
        files[number] = "/".join(codecs.escape_decode(part)[0].decode(errors="replace") for part in parts if part)
    listing: Listing = []
    place = None
    for line in re.split(r"^\s*\.section\s+\.debug", text, maxsplit=1, flags=re.MULTILINE)[0].splitlines():
        if found := re.match(r"\s*\.loc\s+(\d+) (\d+)", line):
            place = facts.place([(files[found[1]], int(found[2]))]) if found[2] != "0" else None
        elif line.strip() and not re.match(r"\s*(\.file|\.cfi|//|;|\$?\.?L_*tmp\d+:)", line):
            listing.append((line.expandtabs(2), place))
    return listing


def _unescape_mlir(text: str) -> str:
    escaped = re.sub(r"\\(\\|[0-9A-F]{2})", lambda found: "\\\\" if found[1] == "\\" else f"\\x{found[1]}", text)
    return codecs.escape_decode(escaped)[0].decode(errors="replace")
