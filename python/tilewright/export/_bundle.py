"""Compiles a kernel for each target, and writes the three files of its bundle."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .. import _C
from .._tracebacks import without_own_frames
from ..backends.compiler import GPUTarget, name_of, target_named
from ..compiler import compiler
from ..compiler.kernel import CompiledKernel
from ..compiler.options import Options
from ..compiler.source import ASTSource
from . import _recipes
from ._arguments import Arguments
from ._text import identifier, string

_VERSION = 1

_HEADER = """\
// Written by `tilewright compile`, in version {version} of its format.

#ifndef TILEWRIGHT_KERNEL_{name}_H
#define TILEWRIGHT_KERNEL_{name}_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#ifndef TILEWRIGHT_BUNDLE_1
#define TILEWRIGHT_BUNDLE_1
// Memory on the GPU. `bytes` may be 0 for unknown, which can cost speed.
typedef struct {{
  void *data;
  size_t bytes;
}} tilewright_array;

// Outermost first. Strides count elements, and leave out the last, which is 1.
typedef struct {{
  void *data;
  size_t bytes;
  int32_t shape[5];
  int64_t strides[4];
}} tilewright_descriptor;
#endif

typedef struct {name}_kernel {name}_kernel;

typedef struct {{
  {members}
}} {name}_arguments;

// These two return NULL, or else a message that is never freed.
// A kernel belongs to the GPU that was the thread's when it was loaded.
const char *{name}_load({name}_kernel **kernel);
const char *{name}_launch(const {name}_kernel *kernel, void *stream, uint32_t grid_x, uint32_t grid_y,
    uint32_t grid_z, const {name}_arguments *arguments);
void {name}_unload({name}_kernel *kernel);

#ifdef __cplusplus
}}
#endif

#endif
"""

_FUNCTIONS = """\
struct {name}_kernel {{
  TwKernel loaded;
}};

const char *{name}_load({name}_kernel **kernel) {{
  *kernel = calloc(1, sizeof **kernel);
  const char *error = *kernel ? twLoad(&(*kernel)->loaded, twBinaries) : "out of memory";
  if (error) {{
    free(*kernel);
    *kernel = NULL;
  }}
  return error;
}}

const char *{name}_launch(const {name}_kernel *kernel, void *stream, uint32_t grid_x, uint32_t grid_y,
    uint32_t grid_z, const {name}_arguments *given) {{
  if (!kernel || !given) return "a launch needs a loaded kernel and its arguments";
  TwFacts facts = {{.grid = {{grid_x, grid_y, grid_z}}}};
  {statements}
  return twLaunch(&kernel->loaded, &facts, {count}, stream);
}}

void {name}_unload({name}_kernel *kernel) {{
  if (kernel) twUnload(&kernel->loaded);
  free(kernel);
}}
"""


@without_own_frames
def write_bundle(
    source: ASTSource,
    targets: Sequence[GPUTarget | str],
    folder: str | os.PathLike[str],
    options: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> list[Path]:
    """Writes `name`.h, .c and .json into `folder`, and returns their paths. `name` is the kernel's by default."""
    name = identifier(source.name) if name is None else name
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"a bundle's name must be an identifier of C, not {name!r}")
    if re.fullmatch(r"std(bool|def|int|io|lib)|strings?|math|time|alloca|dlfcn|features|endian|cuda", name):
        raise ValueError(f"{name}.h would hide the system's header, so the bundle needs another name")
    if not targets:
        raise ValueError("a bundle needs at least one target")
    arguments = Arguments(source)
    named = dict.fromkeys(target_named(each if isinstance(each, str) else name_of(each)) for each in targets)
    firsts = [
        compiler.prepare(source, target, Options.parse(source.name, options or {}, target), needs_binary=True)
        for target in sorted(named, key=lambda target: target.backend == "hip")
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        kernels = sum(pool.map(lambda compile: _with_fallbacks(compile()), firsts), [])

    fill = functools.partial(str.format, name=name, version=_VERSION)
    functions = fill(_FUNCTIONS, statements="\n  ".join(arguments.statements), count=arguments.count)
    manifest = {
        "version": _VERSION,
        "name": name,
        "compiler": f"tilewright {_C.version}",
        "signature": source.signature,
        "constants": {source.fn.arg_names[path[0]]: str(value) for path, value in source.constants.items()},
        "recipes": [json.loads(kernel.recipe) for kernel in kernels],
    }
    files = {
        Path(folder, f"{name}.h"): fill(_HEADER, members="\n  ".join(arguments.members) or "char none;"),
        Path(folder, f"{name}.c"): "\n".join([*_tables(name, kernels, arguments.count), functions]),
        Path(folder, f"{name}.json"): json.dumps(manifest, indent=1) + "\n",
    }
    for path in files:
        _refuse_to_overwrite(path)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        path.write_text(text)
    return list(files)


def _refuse_to_overwrite(path: Path) -> None:
    start = path.read_bytes()[:200] if path.exists() else b""
    if start and not (start.startswith(b"// Written by `tilewright compile`") or b'"compiler": "tilewright ' in start):
        raise FileExistsError(f"{path} exists, and is no part of a bundle")


def _with_fallbacks(kernel: CompiledKernel) -> list[CompiledKernel]:
    """Each leaves out all the optimisations that the one before made assumptions for."""
    names = _recipes.assumed(json.loads(kernel.recipe))
    return [kernel, *_with_fallbacks(kernel._without(*names))] if names else [kernel]


def _tables(name: str, kernels: list[CompiledKernel], parameters: int) -> Iterator[str]:
    recipes = [json.loads(kernel.recipe) for kernel in kernels]
    maps = max(len(variant.get("maps", ())) for recipe in recipes for variant in recipe["variants"])
    yield f"// Written by `tilewright compile`, in version {_VERSION} of its format.\n"
    yield f'#include "{name}.h"\n'
    yield f"#define TW_PARAMETERS {max(parameters, 1)}\n#define TW_MAPS {max(maps, 1)}"
    yield f"#define TW_BINARIES {len(kernels)}\n"
    yield Path(__file__).with_name("launcher.h").read_text()
    rows = []
    for number, (kernel, recipe) in enumerate(zip(kernels, recipes, strict=True)):
        assert len(recipe["parameters"]) == parameters
        yield f"static const _Alignas(64) unsigned char twImage{number}[] = {{"
        yield from (",".join(map(str, kernel.kernel[at : at + 32])) + "," for at in range(0, len(kernel.kernel), 32))
        yield "};\n"
        yield from _recipes.plan_function(f"twPlan{number}", recipe)
        target, first = kernel.metadata.target, recipe["variants"][0]
        fields = [
            target.arch if target.backend == "cuda" else 0,
            int(not recipe["target"].endswith("a")),
            int(not _recipes.assumed(recipe)),
            f"twImage{number}",
            string(first["entry"]),
            max(variant["shared_bytes"] for variant in recipe["variants"]),
            first.get("ctas", 1),
            f"twPlan{number}",
        ]
        rows.append(f"    {{{', '.join(map(str, fields))}}},")
    yield from ["", "static const TwBinary twBinaries[] = {", *rows, "};\n"]
