"""Runs the front end alone on kernels that are given as text."""

import ast
import runpy
import textwrap
from types import SimpleNamespace

from tilewright.frontend import generate

HEADER = "import math\nimport tilewright.language as tl\nfrom tilewright.frontend import KernelSource as jit\n"


def define(folder, source, name="snippet.py"):
    """The globals of a file that holds `HEADER` and `source`."""
    path = folder / name
    path.write_text(HEADER + textwrap.dedent(source), encoding="utf-8")
    return runpy.run_path(str(path))


def to_ir(kernel, debug=False, attrs=None, **arguments):
    """Each argument is a type as a signature spells it, or else a compile-time value."""
    is_typed = {name: isinstance(value, (str, tuple)) for name, value in arguments.items()}
    signature = {name: value if is_typed[name] else "constexpr" for name, value in arguments.items()}
    constexprs = {(kernel.arg_names.index(name),): value for name, value in arguments.items() if not is_typed[name]}
    return generate(kernel, signature, constexprs, attrs or {}, SimpleNamespace(debug=debug))


TYPES = "u1 i8 u8 i16 i32 u32 i64 u64 fp8e4nv fp8e5 fp16 bf16 fp32 fp64".split()


def body_to_ir(folder, body, helpers=""):
    """Compiles statements that may use a tile of 4 of each of `TYPES`, by that name, and `p`, `n` and `s`."""
    used = {node.id for node in ast.walk(ast.parse(textwrap.dedent(body))) if isinstance(node, ast.Name)}
    tiles = [name for name in TYPES if name in used]
    lines = [f"{name} = tl.broadcast_to({name}, 4)" for name in tiles] + textwrap.dedent(body).splitlines()
    source = f"{textwrap.dedent(helpers)}\n@jit\ndef kernel({', '.join(['p', 'n', 's', *tiles])}):\n"
    kernel = define(folder, source + "".join(f"    {line}\n" for line in lines))["kernel"]
    return to_ir(kernel, p="*fp32", n="i32", s="fp32", **{name: name for name in tiles})
