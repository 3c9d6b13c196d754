"""From a kernel and its signature to a compiled kernel, by way of the cache."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from .. import _C, frontend, knobs
from .._tracebacks import without_own_frames
from ..backends.compiler import GPUTarget, name_of, target_named
from ..backends.devices import target_of
from ..errors import CompilationError, OutOfResources, Position, PTXASError, TilewrightError, hides_frames, render
from . import cache, reproducer, rocm, toolkit
from .backend import make_backend
from .kernel import CompiledKernel, LazyDict, Remark
from .options import Options
from .source import ASTSource
from .tools import Tool, read_library

__all__ = ["ASTSource", "CompiledKernel", "LazyDict", "Remark", "compile", "make_backend"]

_MAX_THREADS = 1024
#: The first compute capability with dependent launches. Without them, a plain launch keeps the same promises.
_DEPENDENT_LAUNCHES = 90
#: Likewise for clusters. Without them, one CTA computes the same.
_CLUSTERS = 90


@hides_frames
@without_own_frames
def compile(
    src: ASTSource, target: GPUTarget | None = None, options: Mapping[str, Any] | None = None
) -> CompiledKernel:
    """Compiles for `target`, which needs no GPU, or else for the current device."""
    if not isinstance(src, ASTSource):
        raise TypeError(f"compile takes an ASTSource, not {src!r}")
    if getattr(target, "backend", None) == "cpu":
        target = target_of(_C.SIMULATOR)
    target = target_named(name_of(target or target_of(_C.current_device())))
    return prepare(src, target, Options.parse(src.name, options or {}, target), needs_binary=True)()


def prepare(
    src: ASTSource, target: GPUTarget, options: Options, needs_binary: bool, factors: Mapping[int, int] | None = None
) -> Callable[[], CompiledKernel]:
    """Runs the front end, and returns what finds the rest of the compile in the cache or does it, on any thread.

    The key holds the very inputs of the C++ compiler, with the tile IR in place of the Python source. So it covers
    callees, globals, constants and the front end itself, with no list of dependencies to get wrong.

    `factors` has the power of two in some integer arguments, by their numbers, which the compiler may assume.
    """
    target = target_named(name_of(target))
    capability = target.arch if isinstance(target.arch, int) else 0
    settings: dict[str, Any] = {
        "target": name_of(target),
        "num_warps": options.num_warps,
        "num_ctas": min(options.named_ctas or 0, options.num_ctas if capability >= _CLUSTERS else 1),
        "num_stages": options.num_stages,
        "chooses_stages": not options.names_stages,
        "max_registers": options.maxnreg or 0,
        "fuse_multiply_add": options.enable_fp_fusion,
        "flush_subnormals": options.enable_reflect_ftz,
        "wide_addresses": any(fact[0] == "tilewright.large" for facts in src.attrs.values() for fact in facts),
        "checks_hints": not needs_binary,
        "cooperative": options.launch_cooperative_grid,
        "dependent": options.launch_pdl and capability >= _DEPENDENT_LAUNCHES,
        "ptxas_arguments": shlex.split(options.ptx_options or ""),
    }
    if (threads := options.num_warps * target.warp_size) > _MAX_THREADS:
        raise OutOfResources(threads, _MAX_THREADS, "threads", notes=["help: lower num_warps"])
    libraries = {name: read_library(name, path) for name, path in options.extern_libs}
    libdevice = libraries.pop("libdevice", None)
    if target.backend == "hip":
        settings |= {"waves_per_eu": options.waves_per_eu, "ptxas_arguments": []}
        tools = {"ptxas": Tool(), "libdevice": Tool()}
        tools |= {"linker": rocm.find_linker(required=needs_binary), "device_libraries": rocm.find_device_libraries()}
    else:
        tools = {"ptxas": toolkit.find_ptxas(required=needs_binary), "libdevice": libdevice or toolkit.find_libdevice()}
    text = frontend.generate(src.fn, src.signature, src.constants, src.attrs, options, src.name, target)
    numbered = [factors.get(number, 0) for number in range(max(factors) + 1)] if factors else []
    return functools.partial(_Job(target, settings, text, tools, tuple(libraries.values()), numbered), src, options)


@dataclasses.dataclass(frozen=True)
class _Job:
    """All that the C++ compiler is given. A compiled kernel keeps it, in case a launch needs fewer assumptions."""

    target: GPUTarget
    settings: dict[str, Any]
    text: str
    #: By the keyword that takes each one's path.
    tools: dict[str, Tool]
    libraries: tuple[Tool, ...]
    factors: list[int]

    def __call__(self, src: ASTSource, options: Options) -> CompiledKernel:
        """Which factors matter is known only after a compile, so it is kept under a key that has none of them."""
        tools = [tool.identity for tool in (*self.tools.values(), *self.libraries)]
        given = [number for number, factor in enumerate(self.factors) if 0 < factor < 16]
        first_key = key = _hash(_C.build_id, tools, self.settings, given, dataclasses.asdict(options), self.text)
        result = None if knobs.compilation.always_compile else cache.load(key)
        if result and result["wanted_factors"]:
            key = self._refine(first_key, result["wanted_factors"])
            result = cache.load(key)
        if result is None:
            result = self._compile(options)
            if wanted := result["wanted_factors"]:
                cache.store(first_key, {"wanted_factors": wanted, "binary": b""})
                key = self._refine(first_key, wanted)
            cache.store(key, result)
        return CompiledKernel(src, self.target, options, key, result, self)

    def _refine(self, key: str, wanted: list[int]) -> str:
        pairs = zip(wanted, self.factors + [0] * len(wanted), strict=False)
        return _hash(key, [(bits & (2 * factor - 1)).bit_length() for bits, factor in pairs])

    def _compile(self, options: Options) -> dict[str, Any]:
        given = self.settings | {keyword: tool.path for keyword, tool in self.tools.items()}
        given |= {"libraries": [os.fsencode(library.path) for library in self.libraries]}
        given |= {"disabled": list(options.disable), "factors": self.factors}
        if path := knobs.compilation.reproducer_path:
            reproducer.write(self.text, given, path)
        result = _C.compile(self.text, **given)
        if "error" in result:
            if reproducer.is_internal(self.text, given, result):
                with contextlib.suppress(OSError):
                    replay = reproducer.write(self.text, given)
                    result["error"]["notes"].append(f"this may be a fault in Tilewright; to replay it, run: {replay}")
            raise _failure(result, self.tools)
        return result


def _hash(*inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def _failure(result: dict[str, Any], tools: dict[str, Tool]) -> TilewrightError:
    text, stack, notes = (result["error"][field] for field in ("text", "stack", "notes"))
    if "shortage" in result:
        required, limit, resource = result["shortage"]
        return OutOfResources(required, limit, resource, text, stack, notes)
    if "ptx" in result["stages"]:
        return PTXASError(render(text, [Position(*place) for place in stack], notes))
    if "device_libraries" in tools:
        if "device library" in text and not tools["device_libraries"].path:
            notes.append(f"help: set TILEWRIGHT_DEVICE_LIBRARIES to its folder, or {rocm.HOW_TO_INSTALL_LIBRARIES}")
    elif "libdevice" in text and not tools["libdevice"].path:
        notes.append(f"help: set TILEWRIGHT_LIBDEVICE to its path, or {toolkit.HOW_TO_INSTALL}")
    return CompilationError(text, stack, notes)
