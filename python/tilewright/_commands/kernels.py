"""`tilewright compile` and `tilewright explain`, which take a kernel and its signature."""

from __future__ import annotations

import argparse
import ast
import importlib.util
import sys
from pathlib import Path
from typing import Any

from .. import compat, language
from ..backends.compiler import target_named
from ..compiler import compiler
from ..compiler.options import Options
from ..compiler.source import ASTSource
from ..export import write_bundle
from ..frontend import KernelSource
from ..runtime.arguments import numpy_type
from ..runtime.driver import driver


def compile(arguments: argparse.Namespace) -> None:
    source, options = _bind(_load(arguments.kernel), arguments.values)
    print(*write_bundle(source, arguments.target, arguments.output, options, arguments.name), sep="\n")


def explain(arguments: argparse.Namespace) -> None:
    source, options = _bind(_load(arguments.kernel), arguments.values)
    target = target_named(arguments.target) if arguments.target else driver.active.get_current_target()
    kernel = compiler.prepare(source, target, Options.parse(source.name, options, target), needs_binary=False)()
    if arguments.html:
        Path(arguments.html).write_text(kernel.explain().html(), "utf-8")
    else:
        print(kernel.explain())


def _load(place: str) -> KernelSource:
    file, _, name = place.rpartition(":")
    spec = importlib.util.spec_from_file_location(Path(file).stem, file)
    if not (spec and spec.loader and Path(file).is_file()):
        raise ValueError(f"expected FILE.py:KERNEL with a file that exists, not {place!r}")
    compat.install()
    sys.path.insert(1, str(Path(file).resolve().parent))
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    kernel = getattr(module, name, None)
    while not isinstance(kernel, KernelSource):
        if not hasattr(kernel, "arg_names"):
            raise ValueError(f"{file} has no kernel '{name}'")
        kernel = getattr(kernel, "fn", None)
    return kernel


def _bind(kernel: KernelSource, words: list[str]) -> tuple[ASTSource, dict[str, Any]]:
    """The source, and the options."""
    signature: dict[str, str] = {}
    constants: dict[str, Any] = {}
    attrs: dict[Any, list[list[Any]]] = {}
    options: dict[str, Any] = {}
    params = {param.name: param for param in kernel.params}
    for word in words:
        name, _, text = word.partition("=")
        if not text.partition(":")[0].strip():
            raise ValueError(f"expected NAME=TYPE or NAME=VALUE, not {word!r}")
        if name not in params:
            options[name] = _constant(text)
        elif params[name].is_constexpr or not isinstance(_constant(text), str):
            constants[name] = _constant(text)
        else:
            signature[name], *hints = text.replace(" ", "").split(":")
            for hint in hints:
                path, fact = _fact(signature[name], hint)
                attrs.setdefault((params[name].num, *path), []).append(fact)
    return ASTSource(kernel, signature, constants, attrs), options


def _fact(spelling: str, hint: str) -> tuple[tuple[int, ...], list[Any]]:
    is_descriptor = spelling.startswith("tensordesc<")
    if hint == "large" and (is_descriptor or spelling.startswith("*")):
        return (), ["tilewright.large", True]
    if hint == "nan" and is_descriptor:
        return (), ["tilewright.padding", "nan"]
    if hint == "16" and is_descriptor:
        return (spelling.count(","),), ["tt.divisibility", 16 // numpy_type(spelling).itemsize]
    if hint == "16" and spelling[0] in "*iu":
        return (), ["tt.divisibility", 16]
    raise ValueError(f"{spelling} cannot have the hint ':{hint}'")


def _constant(text: str) -> Any:
    """A literal, a dtype such as `tl.float16`, or else the text itself."""
    if text.startswith("tl.") and isinstance(dtype := getattr(language, text[3:], None), language.dtype):
        return dtype
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text
