"""Lets code that says `import triton` run on Tilewright."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

import tilewright

__all__ = ["install"]

#: The release of Triton whose behaviour Tilewright follows. Libraries choose code paths by it.
_TRITON_VERSION = "3.6.0"


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports `triton.x` as the very module `tilewright.x`, so that both names give the same classes."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith("triton."):
            return None
        # If there is none, the other finders search only the parent's path, which is ours or empty.
        found = importlib.util.find_spec("tilewright" + name.removeprefix("triton"))
        return found and ModuleSpec(name, self, is_package=found.submodule_search_locations is not None)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module("tilewright" + module.__name__.removeprefix("triton"))


def install() -> None:
    """Makes `import triton`, and the import of its submodules, give Tilewright in this process."""
    if any(isinstance(finder, _Aliases) for finder in sys.meta_path):
        return
    if sys.modules.get("triton") is not None:
        warnings.warn(
            "Triton is already imported, and modules that hold it keep it; call install() sooner", stacklevel=2
        )
    for name in [name for name in sys.modules if name.partition(".")[0] == "triton"]:
        del sys.modules[name]

    # The top module is a separate object, since its version differs.
    aliases = _Aliases()
    triton = importlib.util.module_from_spec(ModuleSpec("triton", aliases, is_package=True))
    vars(triton).update(
        __version__=_TRITON_VERSION,
        __getattr__=lambda name: getattr(tilewright, name),
        __dir__=lambda: dir(tilewright),
    )
    sys.modules["triton"] = triton
    # Importing a module sets an attribute of its package, which would hide the object `runtime.driver`.
    for name, module in list(sys.modules.items()):
        if name.startswith("tilewright."):
            sys.modules["triton" + name.removeprefix("tilewright")] = module
    sys.meta_path.insert(0, aliases)
