"""From a kernel and its signature to a compiled kernel, by way of the cache."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from .. import _C, frontend
from ..backends.compiler import GPUTarget, name_of, target_named
from ..errors import CompilationError, OutOfResources, Position, PTXASError, TilewrightError, render
from ..runtime import cache
from ..runtime.driver import announce_simulator, target_of
from . import toolkit
from .options import Options
from .source import ASTSource

__all__ = ["ASTSource", "CompiledKernel", "Remark", "compile"]

_MAX_THREADS = 1024


class Remark(NamedTuple):
    """Something that the compiler did or declined to do, at the user's line."""

    message: str
    stack: list[Position]
    notes: list[str]

    def __str__(self) -> str:
        return render(self.message, self.stack, self.notes, "remark")


class CompiledKernel:
    """A kernel compiled for one signature and target. `kernel[grid](*arguments)` launches it again."""

    def __init__(self, src: ASTSource, target: GPUTarget, options: Options, key: str, result: dict[str, Any]) -> None:
        self.src = src
        self.name = src.name
        self.hash = key
        #: The text of each stage ("tile", "tile_gpu", "llir", "ptx"), and the bytes of "cubin" if ptxas was there.
        self.asm: dict[str, Any] = result["stages"] | ({"cubin": result["binary"]} if result["binary"] else {})
        self.remarks = [
            Remark(remark["text"], [Position(*place) for place in remark["stack"]], remark["notes"])
            for remark in result["remarks"]
        ]
        #: What ptxas printed, and its count of each thread's registers and of the words that spill from them.
        self.assembler_log: str = result["assembler_log"]
        self.n_regs: int = result["registers"]
        self.n_spills: int = -(-result["spilled_bytes"] // 4)
        #: The launch recipe, as JSON.
        self.recipe: str = result["recipe"]
        shared = json.loads(self.recipe)["variants"][0]["shared_bytes"]
        self.metadata = SimpleNamespace(
            name=self.name, hash=key, target=target, shared=shared, **dataclasses.asdict(options)
        )
        self._loaded: dict[int, object] = {}

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        """Takes every argument, constants too, by position. They must meet what the kernel was specialised on."""

        def launch(*args: Any) -> None:
            signature = self.src.signature
            if len(args) != len(signature):
                raise TypeError(f"'{self.name}' takes {len(signature)} arguments, constants included, not {len(args)}")
            values = [leaf for each in zip(signature, signature.values(), args, strict=True) for leaf in _leaves(*each)]
            _C.relaunch(self.name, self, grid, values)

        return launch

    def __repr__(self) -> str:
        return f"<CompiledKernel {self.name} for {name_of(self.metadata.target)}>"

    def _init_handles(self) -> None:
        """Loads the kernel on the current device."""
        self._load(_C.current_device())

    def _load(self, device: int) -> object:
        if device in self._loaded:
            return self._loaded[device]
        if device == _C.SIMULATOR:
            announce_simulator()
        elif "cubin" not in self.asm:
            raise PTXASError(f"'{self.name}' was compiled without ptxas, so only the simulator can run it")
        image = self.asm["llir" if device == _C.SIMULATOR else "cubin"]
        return self._loaded.setdefault(device, _C.load(device, self.recipe, image))


def _leaves(name: str, spelling: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    """(name, type, value) for each run-time value in an argument."""
    if isinstance(spelling, str):
        if spelling != "constexpr":
            yield name, spelling, value
    elif isinstance(value, tuple) and len(value) == len(spelling):
        for index, item in enumerate(value):
            yield from _leaves(f"{name}[{index}]", spelling[index], item)
    else:
        raise TypeError(f"argument '{name}' must be a tuple of {len(spelling)} values")


def compile(
    src: ASTSource, target: GPUTarget | None = None, options: Mapping[str, Any] | None = None
) -> CompiledKernel:
    """Compiles for `target`, which needs no GPU, or else for the current device."""
    if not isinstance(src, ASTSource):
        raise TypeError(f"compile takes an ASTSource, not {src!r}")
    checked = Options.parse(src.name, options or {})
    return build(src, target or target_of(_C.current_device()), checked, needs_binary=True)


def build(src: ASTSource, target: GPUTarget, options: Options, needs_binary: bool) -> CompiledKernel:
    """Runs the front end, then finds the rest of the compile in the cache or does it.

    The key holds the very inputs of the C++ compiler, with the tile IR in place of the Python source. So it covers
    callees, globals, constants and the front end itself, with no list of dependencies to get wrong.
    """
    settings: dict[str, Any] = {
        "target": name_of(target),
        "num_warps": options.num_warps,
        "num_stages": options.num_stages,
        "max_registers": options.maxnreg or 0,
        "fuse_multiply_add": options.enable_fp_fusion,
    }
    if (threads := options.num_warps * target.warp_size) > _MAX_THREADS:
        raise OutOfResources(threads, _MAX_THREADS, "threads", notes=["help: lower num_warps"])
    ptxas, libdevice = toolkit.find_ptxas(required=needs_binary), toolkit.find_libdevice()
    text = frontend.generate(src.fn, src.signature, src.constants, src.attrs, options)
    inputs = [_C.build_id, ptxas.identity, libdevice.identity, settings, dataclasses.asdict(options), text]
    key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()

    result = cache.load(key)
    if result is None:
        result = _C.compile(text, ptxas=ptxas.path, libdevice=libdevice.path, **settings)
        if "error" in result:
            raise _failure(result, libdevice)
        cache.store(key, result)
    return CompiledKernel(src, target_named(settings["target"]), options, key, result)


def _failure(result: dict[str, Any], libdevice: toolkit.Tool) -> TilewrightError:
    text, stack, notes = (result["error"][field] for field in ("text", "stack", "notes"))
    if "shortage" in result:
        required, limit, resource = result["shortage"]
        return OutOfResources(required, limit, resource, text, stack, notes)
    if "ptx" in result["stages"]:
        return PTXASError(render(text, [Position(*place) for place in stack], notes))
    if "libdevice" in text and not libdevice.path:
        notes.append(f"help: set TILEWRIGHT_LIBDEVICE to its path, or {toolkit.HOW_TO_INSTALL}")
    return CompilationError(text, stack, notes)
