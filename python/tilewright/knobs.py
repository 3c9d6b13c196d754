"""Settings, under Triton's names. Most read an environment variable at each use; assigning one overrides it."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from . import _C

__all__ = ["HookChain", "autotuning", "cache", "compilation", "language", "nvidia", "refresh_knobs", "runtime"]

T = TypeVar("T")


def _flag(text: str) -> bool:
    # bindings/Devices.cpp reads TRITON_INTERPRET by the same rule.
    return text.lower() in ("1", "true", "on", "y", "yes")


def _size(text: str) -> int:
    digits = text.rstrip("KMG")
    if not digits.isdecimal() or len(text) > len(digits) + 1:
        raise ValueError(f"expected a number of bytes, which may end in K, M or G, not {text!r}")
    return int(digits) << 10 * ["", "K", "M", "G"].index(text[len(digits) :])


def _class(text: str) -> type | None:
    module, _, name = text.partition(":")
    if not (module and name):
        raise ValueError(f"expected 'module:Class', not {text!r}")
    found: type = getattr(importlib.import_module(module), name)
    return found


class _Knob(Generic[T]):
    """A setting that the first of `variables` to be set gives. Assigning it sets the first, for child processes."""

    def __init__(self, parse: Callable[[str], T], default: Callable[[], T], *variables: str) -> None:
        self.parse, self.default, self.variables = parse, default, variables

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, group: object, owner: type | None = None) -> T:
        if group is not None and self.name in vars(group):
            assigned: T = vars(group)[self.name]
            return assigned
        for variable in self.variables:
            if text := os.environ.get(variable):
                try:
                    return self.parse(text)
                except (ValueError, ImportError, AttributeError) as error:
                    raise ValueError(f"{variable}: {error}") from None
        return self.default()

    def __set__(self, group: object, value: T) -> None:
        vars(group)[self.name] = value
        if isinstance(value, (bool, int, str, os.PathLike)):
            os.environ[self.variables[0]] = str(int(value) if isinstance(value, bool) else value)
        else:
            os.environ.pop(self.variables[0], None)

    def __delete__(self, group: object) -> None:
        if self.name in vars(group):
            del vars(group)[self.name]
            os.environ.pop(self.variables[0], None)


class _Group:
    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Undoes, on leaving, what was assigned to this group inside."""
        knobs = [knob for knob in vars(type(self)).values() if isinstance(knob, _Knob)]
        assigned, variables = dict(vars(self)), {name: os.environ.get(name) for k in knobs for name in k.variables}
        try:
            yield
        finally:
            vars(self).clear()
            vars(self).update(assigned)
            _tell_launcher()
            for name, text in variables.items():
                if text is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = text


class HookChain:
    """Functions that are called as one: in the order in which they were added, or in the reverse."""

    def __init__(self, reversed: bool = False) -> None:
        self.calls: list[Callable[..., object]] = []
        self.reversed = reversed

    def add(self, func: Callable[..., object]) -> None:
        if func not in self.calls:
            self.calls.append(func)
        _tell_launcher()

    def remove(self, func: Callable[..., object]) -> None:
        if func in self.calls:
            self.calls.remove(func)
        _tell_launcher()

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        for func in self.calls[:: -1 if self.reversed else 1]:
            func(*args, **kwargs)


def _default_cache() -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tilewright")


class _Cache(_Group):
    dir = _Knob[str](os.path.expanduser, _default_cache, "TILEWRIGHT_CACHE_DIR", "TRITON_CACHE_DIR")
    manager_class = _Knob(_class, lambda: None, "TRITON_CACHE_MANAGER")
    max_bytes = _Knob(_size, lambda: 2 << 30, "TILEWRIGHT_CACHE_SIZE")


class _Compilation(_Group):
    always_compile = _Knob(_flag, bool, "TRITON_ALWAYS_COMPILE")
    disable = _Knob(str, str, "TILEWRIGHT_DISABLE")
    reproducer_path = _Knob(str, str, "TILEWRIGHT_REPRODUCER", "TRITON_REPRODUCER_PATH")


class _Autotuning(_Group):
    cache = _Knob[bool | None](_flag, lambda: None, "TRITON_CACHE_AUTOTUNING")
    file = _Knob[str | None](os.path.expanduser, lambda: None, "TILEWRIGHT_TUNING_FILE")
    check = _Knob(_flag, bool, "TILEWRIGHT_CHECK_TUNING")
    distributed = _Knob(_flag, bool, "TILEWRIGHT_SHARE_TUNING")
    print = _Knob(_flag, bool, "TRITON_PRINT_AUTOTUNING")


class _Language(_Group):
    fp32_default = _Knob[str | None](str, lambda: None, "TRITON_F32_DEFAULT")
    default_fp_fusion = _Knob(_flag, lambda: True, "TRITON_DEFAULT_FP_FUSION")


class _Nvidia(_Group):
    ptxas_options = _Knob[str | None](str, lambda: None, "PTXAS_OPTIONS")


class _Runtime(_Group):
    interpret = _Knob(_flag, bool, "TRITON_INTERPRET")
    #: Called with the launch's metadata before and after each launch. A plain function or None will do too.
    launch_enter_hook: Any = HookChain()
    launch_exit_hook: Any = HookChain(reversed=True)

    def __init__(self) -> None:
        # The launcher watches this entry of `__dict__` as it does a kernel's globals, so it is no `_Knob`.
        self.debug = _flag(os.environ.get("TRITON_DEBUG", ""))

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name.startswith("launch_"):
            _tell_launcher()


def _tell_launcher() -> None:
    """A launch calls into Python for its hooks only while there are some."""
    hooks = runtime.launch_enter_hook, runtime.launch_exit_hook
    _C.observe_launches(any(hook.calls if isinstance(hook, HookChain) else hook is not None for hook in hooks))


def refresh_knobs() -> None:
    """Reads TRITON_DEBUG again."""
    runtime.debug = _flag(os.environ.get("TRITON_DEBUG", ""))


cache = _Cache()
compilation = _Compilation()
autotuning = _Autotuning()
language = _Language()
nvidia = _Nvidia()
runtime = _Runtime()
