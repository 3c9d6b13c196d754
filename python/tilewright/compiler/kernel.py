"""A compiled kernel: its code, what is known of it, and launching it again."""

from __future__ import annotations

import collections
import dataclasses
import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from .. import _C, knobs
from ..backends.compiler import GPUTarget, binary_name, name_of
from ..backends.devices import announce_simulator, target_of
from ..errors import LinkerError, Position, PTXASError, render
from .options import NAMES, Options
from .source import ASTSource

if TYPE_CHECKING:
    from ..explanation import Explanation

_FIELDS = ("name", "hash", "target", "shared", "warp_size", "global_scratch_size", *NAMES)
KernelMetadata = cast(Any, collections.namedtuple)("KernelMetadata", _FIELDS)


class Remark(NamedTuple):
    """Something that the compiler did or declined to do, at the user's line."""

    message: str
    stack: list[Position]
    notes: list[str]

    def __str__(self) -> str:
        return render(self.message, self.stack, self.notes, "remark")


class ArrayUse(NamedTuple):
    """An array or a descriptor among a launch's arguments, and what the kernel may do to it."""

    name: str
    spelling: str
    value: Any
    is_read: bool
    is_written: bool


class LazyDict:
    """What a launch hook is given. `get()` returns a dict, and only then is the kernel's `launch_metadata` called."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self._pending: list[tuple[Callable[..., dict[str, Any]], tuple[Any, ...]]] = []

    def add(self, func: Callable[..., dict[str, Any]], args: tuple[Any, ...]) -> None:
        self._pending.append((func, args))

    def get(self) -> dict[str, Any]:
        while self._pending:
            func, args = self._pending.pop(0)
            self.data = self.data | func(*args)
        return self.data


class CompiledKernel:
    """A kernel compiled for one signature and target. `kernel[grid](*arguments)` launches it again."""

    def __init__(
        self,
        src: ASTSource,
        target: GPUTarget,
        options: Options,
        key: str,
        result: dict[str, Any],
        rebuild: Callable[[ASTSource, Options], CompiledKernel],
    ) -> None:
        self.src = src
        self._options = options
        self._rebuild = rebuild
        #: By the name of an optimisation: the kernel that ran in place of this one, because it assumed too much.
        self.fallbacks: dict[str, CompiledKernel] = {}
        #: For the launcher: those kernels with their handles, by name and device, and how to extend its key.
        self._stand_ins: dict[tuple[str, int], tuple[CompiledKernel, object]] = {}
        self._wanted_factors = b"".join(bits.to_bytes(2, "little") for bits in result["wanted_factors"])
        self._read, self._written = result["read_arrays"], result["written_arrays"]
        self.name = src.name
        self.hash = key
        #: The text of each stage ("tile", "tile_gpu", "llir", then "ptx" or "amdgcn"), and the bytes of "cubin" or
        #: "hsaco" if the tool that makes them was there.
        self.asm: dict[str, Any] = result["stages"] | (
            {binary_name(target): result["binary"]} if result["binary"] else {}
        )
        self.kernel: bytes = result["binary"]
        self.remarks = [
            Remark(remark["text"], [Position(*place) for place in remark["stack"]], remark["notes"])
            for remark in result["remarks"]
        ]
        #: What the assembler printed, and its count of each thread's registers and of the words that spill from them.
        self.assembler_log: str = result["assembler_log"]
        self.n_regs: int = result["registers"]
        self.n_spills: int = -(-result["spilled_bytes"] // 4)
        #: The launch recipe, as JSON.
        self.recipe: str = result["recipe"]
        variant = json.loads(self.recipe)["variants"][0]
        shared = variant["shared_bytes"]
        options = dataclasses.replace(
            options, num_warps=variant["threads"] // target.warp_size, num_ctas=variant.get("ctas", 1)
        )
        self.metadata = KernelMetadata(
            self.name, key, target, shared, target.warp_size, 0, *dataclasses.astuple(options)
        )
        self.packed_metadata = (options.num_warps, options.num_ctas, shared)
        #: Opaque, and None until the kernel is loaded: its handle on each device, and the newest of those.
        self.module: dict[int, object] | None = None
        self.function: object = None

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        """Takes every argument, constants too, by position. They must meet what the kernel was specialised on."""

        def launch(*args: Any, stream: int | None = None) -> None:
            _C.relaunch(self, grid, args, stream)

        return launch

    run = _C.run_compiled

    def launch_metadata(self, grid: Any, stream: int | None, *args: Any) -> LazyDict:
        """What the hooks are told of a launch."""
        metadata = LazyDict({"name": self.name, "function": self.function, "stream": stream})
        if describe := getattr(self.src.fn, "launch_metadata", None):
            metadata.add(describe, (grid, self.metadata, dict(zip(self.src.fn.arg_names, args, strict=False))))
        return metadata

    def explain(self) -> Explanation:
        """What the compiler made of each line, and what may make the kernel slow."""
        from ..explanation import Explanation  # That module imports this one.

        return Explanation(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"module": None, "function": None, "fallbacks": {}, "_stand_ins": {}}

    def __repr__(self) -> str:
        return f"<CompiledKernel {self.name} for {name_of(self.metadata.target)}>"

    def _init_handles(self) -> None:
        """Loads the kernel on the current device. PyTorch sets `run` to None in a kernel that it pickles."""
        if vars(self).get("run", ...) is None:
            del self.run
        self._load(_C.current_device())

    def _load(self, device: int) -> object:
        loaded = self.module = self.module or {}
        if device in loaded:
            return loaded[device]
        if device == _C.SIMULATOR:
            announce_simulator()
        else:
            self._check_binary(device)
        image = self.asm["llir"] if device == _C.SIMULATOR else self.kernel
        self.function = loaded.setdefault(device, _C.load(device, self.recipe, image))
        return self.function

    def _check_binary(self, device: int) -> None:
        ours, theirs = self.metadata.target, target_of(device)
        # CUDA's driver knows which of NVIDIA's GPUs can run the binaries of others.
        if "hip" in (ours.backend, theirs.backend) and ours != theirs:
            raise ValueError(f"'{self.name}' was compiled for {name_of(ours)}, but GPU {device} is {theirs}")
        if not self.kernel:
            error, tool = (LinkerError, "ld.lld") if ours.backend == "hip" else (PTXASError, "ptxas")
            raise error(f"'{self.name}' was compiled without {tool}, so only the simulator can run it")

    def _without(self, *optimizations: str) -> CompiledKernel:
        for name in optimizations:
            if name in self._options.disable:
                raise RuntimeError(f"'{self.name}' assumes what these arguments do not meet, even without '{name}'")
        disable = tuple(sorted((*self._options.disable, *optimizations)))
        return self._rebuild(self.src, dataclasses.replace(self._options, disable=disable))

    def _load_stand_in(self, optimization: str, device: int) -> tuple[CompiledKernel, object]:
        """Called by the launcher when an assumption of `optimization` is false."""
        if optimization not in self.fallbacks:
            self.fallbacks[optimization] = self._without(optimization)
        kernel = self.fallbacks[optimization]
        return self._stand_ins.setdefault((optimization, device), (kernel, kernel._load(device)))

    @functools.cached_property
    def _element_sizes(self) -> dict[int, int]:
        """By the number of each pointer parameter, for the simulator's reports."""
        parameters = json.loads(self.recipe)["parameters"]
        pointers = (number for number, parameter in enumerate(parameters) if parameter["kind"] == "pointer")
        return dict(zip(pointers, _pointee_sizes(tuple(self.src.signature.values())), strict=False))

    def _uses(self, arguments: Mapping[str, Any]) -> Iterator[ArrayUse]:
        """For the arrays among `arguments`, which are by name, and need not be all."""
        first = 0
        for name, spelling in self.src.signature.items():
            leaves = _leaves(name, spelling, arguments[name]) if name in arguments else ()
            arrays = [leaf for leaf in leaves if leaf[1].startswith(("*", "tensordesc<"))]
            for number, leaf in enumerate(arrays, first):
                yield ArrayUse(*leaf, number in self._read, number in self._written)
            first += len(list(_pointee_sizes(spelling)))

    def _enter_launch(self, grid: tuple[int, ...], stream: int, args: tuple[Any, ...]) -> Callable[[], object]:
        """Called by the launcher while `knobs` has hooks. Returns what it calls after the launch."""
        metadata = self.launch_metadata(grid, stream, *args)
        before, after = knobs.runtime.launch_enter_hook, knobs.runtime.launch_exit_hook
        if before is not None:
            before(metadata)
        return lambda: after is None or after(metadata)

    @functools.cached_property
    def _signature(self) -> _C.Signature:
        """For the launcher."""
        types = self.src.signature
        leaves = [leaf[:2] for name, spelling in types.items() for leaf in _leaves(name, spelling, spelling)]
        return _C.Signature(self.name, leaves, not all(isinstance(spelling, str) for spelling in types.values()))

    def _flatten(self, args: tuple[Any, ...]) -> list[Any]:
        signature = self.src.signature
        if len(args) != len(signature):
            raise TypeError(f"'{self.name}' takes {len(signature)} arguments, constants included, not {len(args)}")
        return [leaf[2] for each in zip(signature, signature.values(), args, strict=True) for leaf in _leaves(*each)]


def _pointee_sizes(spelling: Any) -> Iterator[int]:
    """The bytes of an element, for each pointer and descriptor in a type."""
    if not isinstance(spelling, str):
        for item in spelling:
            yield from _pointee_sizes(item)
    elif found := re.match(r"(?:\*|tensordesc<)\D*(\d+)", spelling):
        yield -(-int(found[1]) // 8)


def _leaves(name: str, spelling: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    """(name, type, value) for each part of an argument that is no tuple."""
    if isinstance(spelling, str):
        yield name, spelling, value
    elif (isinstance(value, tuple) or value is spelling) and len(value) == len(spelling):
        for index, item in enumerate(value):
            yield from _leaves(f"{name}[{index}]", spelling[index], item)
    else:
        raise TypeError(f"argument '{name}' must be a tuple of {len(spelling)} values")
