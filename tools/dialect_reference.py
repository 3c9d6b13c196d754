"""Writes a dialect's page of docs/ from its ODS definitions.

python tools/dialect_reference.py tile > docs/dialect-tile.md
python tools/dialect_reference.py tile_gpu > docs/dialect-tile-gpu.md
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

INCLUDE = Path(__file__).resolve().parents[1] / "include"
DEFINITIONS = {"tile": "Tile/TileOps.td", "tile_gpu": "TileGPU/TileGPUOps.td"}
SECTIONS = [
    ("Types", "TypeDef", "!", "mnemonic"),
    ("Attributes", "AttrDef", "#", "mnemonic"),
    ("Ops", "Op", "", "opName"),
]


def prose(record: dict[str, Any]) -> str:
    """A description of several lines is indented in its file, and one of a single line is an example."""
    text = record["description"]
    lines = [line.removeprefix("    ") for line in text.splitlines()] if text.startswith("\n") else [text]
    return "\n\n".join(filter(None, [f"{record['summary']}.", "\n".join(lines).strip("\n").rstrip()]))


def page(name: str) -> Iterator[str]:
    llvm = subprocess.check_output(["llvm-config-22", "--prefix"], text=True).strip()
    source = INCLUDE / "tilewright/Dialect" / DEFINITIONS[name]
    command = [f"{llvm}/bin/llvm-tblgen", "--dump-json", f"-I{llvm}/include", f"-I{INCLUDE}", str(source)]
    records = json.loads(subprocess.check_output(command))

    def all_of(kind: str) -> list[dict[str, Any]]:
        return [records[each] for each in records["!instanceof"].get(kind, ())]

    [dialect] = [each for each in all_of("Dialect") if each["name"] == name]
    yield f"<!-- Written by `python tools/dialect_reference.py {name}`. Edit the .td files instead. -->"
    yield f"# The `{name}` dialect"
    yield prose(dialect)
    for title, kind, sign, field in SECTIONS:
        yield f"## {title}"
        for each in sorted(all_of(kind), key=lambda each: each[field] or ""):
            if each[field] and (each.get("opDialect") or each["dialect"])["def"] == dialect["!name"]:
                yield f"### `{sign}{name}.{each[field]}`"
                yield prose(each)


if __name__ == "__main__":
    print("\n\n".join(page(sys.argv[1])))
