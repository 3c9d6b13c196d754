"""A compile as a `.mlir` file, and the command of `tile-opt` that makes it again."""

from __future__ import annotations

import os
import shlex
import tempfile
from typing import Any

#: The flags that are not called as the options of `_C.compile` are.
_FLAGS = {
    "max_registers": "maxnreg",
    "fuse_multiply_add": "fp-fusion",
    "chooses_stages": "choose-stages",
    "checks_hints": "check-hints",
    "disabled": "disable",
    "linker": "lld",
    "ptxas_arguments": "ptxas-argument",
    "libraries": "library",
}


def is_internal(text: str, options: dict[str, Any], result: dict[str, Any]) -> bool:
    """Whether a failure can be nobody's fault but the compiler's."""
    message, stages = result["error"]["text"], result["stages"]
    has_users_code = any(op in text for op in ("tile.inline_asm", "tile.extern_call", " tile_gpu."))
    is_about_tools = any(words in message for words in ("libdevice", "device library", "cannot run", "cannot make"))
    is_unexpected = "tile_gpu" in stages or "' op " in message or message.startswith("a pass failed")
    return (
        "tile" in stages
        and is_unexpected
        and not (
            "shortage" in result
            or has_users_code
            or is_about_tools
            or options["ptxas_arguments"]
            or options["libraries"]
        )
    )


def write(text: str, options: dict[str, Any], path: str | None = None) -> str:
    """Writes `path`, or a new temporary file, and returns the command."""
    if path is None:
        handle, path = tempfile.mkstemp(".mlir", "tilewright-")
        os.close(handle)
    is_amd = options["target"].startswith("gfx")
    stages = ("amdgcn", "hsaco") if is_amd else ("ptx", "cubin")
    words = [f"--emit={stages[bool(options['linker' if is_amd else 'ptxas'])]}", "-o", os.devnull]
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given] * (given != ""):
            spelled = os.fsdecode(value) if isinstance(value, (str, bytes)) else int(value)
            words.append(f"--{_FLAGS.get(name, name.replace('_', '-'))}={spelled}")
    flags = shlex.join(words)
    with open(path, "w", errors="backslashreplace") as file:
        file.write(f"// tile-opt FILE {' '.join(flags.splitlines())}\n{text}")
    return f"tile-opt {shlex.quote(os.path.abspath(path))} {flags}"
