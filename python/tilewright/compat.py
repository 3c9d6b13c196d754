"""Lets code that says `import triton` run on Tilewright.

The folder `_standin` holds a package called `triton`, and its metadata. It goes first on `sys.path` and on PYTHONPATH,
so it hides an installed Triton from this process and from those that it starts. The metadata is an `egg-info`, since
building a wheel drops every `dist-info`.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType, SimpleNamespace

__all__ = ["install"]

_STAND_IN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_standin")


def install() -> None:
    """Makes `import triton`, and the import of its submodules, give Tilewright here and in child processes."""
    _export_path()
    sys.path[:] = [_STAND_IN, *(entry for entry in sys.path if entry != _STAND_IN)]
    loaded = sys.modules.get("triton")
    if hasattr(loaded, "_tilewright"):
        return
    if loaded is not None:
        warnings.warn(
            "Triton is already imported, and modules that hold it keep it; call install() sooner", stacklevel=2
        )
    for name in [name for name in sys.modules if name.partition(".")[0] == "triton"]:
        del sys.modules[name]
    importlib.import_module("triton")


def _export_path() -> None:
    inherited = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    os.environ["PYTHONPATH"] = os.pathsep.join([_STAND_IN, *(entry for entry in inherited if entry != _STAND_IN)])


class _Aliases:
    """Finds and loads `triton.x` as the very module `tilewright.x`, so that both names give the same classes."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith("triton."):
            return None
        # If there is none, the other finders search only the parent's path, which is ours.
        found = importlib.util.find_spec("tilewright" + name.removeprefix("triton"))
        is_package = found is not None and found.submodule_search_locations is not None
        return found and ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module("tilewright" + module.__name__.removeprefix("triton"))


def _alias_submodules() -> None:
    """Called by the stand-in as it is imported."""
    # Importing an alias sets an attribute of its package, which would hide an object such as `runtime.driver`.
    for name, module in list(sys.modules.items()):
        if name.startswith("tilewright."):
            sys.modules["triton" + name.removeprefix("tilewright")] = module
    _prepare_for_pytorch()
    if not any(isinstance(finder, _Aliases) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Aliases())


def _prepare_for_pytorch() -> None:
    from . import _C, language

    # It makes a context for `ASTSource.make_ir`, which needs none.
    vars(_C)["libtriton"] = SimpleNamespace(ir=SimpleNamespace(context=object, load_dialects=lambda context: None))
    # It copies a user's kernel into a new file, and imports there only the functions that say they are Triton's.
    for module in language.extra.libdevice, language.extra.cuda, language.math, language.core, language:
        for name, value in vars(module).items():
            if (
                isinstance(value, FunctionType)
                and value.__name__ == name
                and value.__module__.startswith("tilewright.")
            ):
                value.__module__ = "triton" + module.__name__.removeprefix("tilewright")
