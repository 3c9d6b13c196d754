"""Finds `ld.lld` and ROCm's device libraries, in ROCm or among the system's packages."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..errors import LinkerError
from .tools import Program, Tool, tool_at

#: Older releases do not link version 5 of AMD's code objects.
_LINKER = Program("ld.lld", "TILEWRIGHT_LLD", "LLVM", 15, "LLD", "install ROCm or Debian's lld-22", LinkerError)
_SYSTEM_ROCM = Path("/opt/rocm")
_SYSTEM_LIBRARIES = Path("/usr/lib")
_BITCODE = ("ocml.bc", "ockl.bc")

HOW_TO_INSTALL_LIBRARIES = "install ROCm, or Debian's rocm-device-libs"


def roots() -> list[Path]:
    """The folders that may hold ROCm, in order of preference."""
    chosen = os.environ.get("ROCM_PATH")
    return [Path(chosen), _SYSTEM_ROCM] if chosen else [_SYSTEM_ROCM]


def find_linker(required: bool) -> Tool:
    return _LINKER.find(_linkers(), required)


def find_device_libraries() -> Tool:
    """Their folder. Only some kernels need them, so the compiler is the one to complain of their absence."""
    chosen = os.environ.get("TILEWRIGHT_DEVICE_LIBRARIES")
    for folder in [Path(chosen)] if chosen else _library_folders():
        if all((folder / name).is_file() for name in _BITCODE):
            return Tool(str(folder.absolute()), " ".join(tool_at(folder / name).identity for name in _BITCODE))
    if chosen:
        raise FileNotFoundError(
            f"TILEWRIGHT_DEVICE_LIBRARIES must name a folder that holds {' and '.join(_BITCODE)}, but {chosen} does not"
        )
    return Tool()


def _linkers() -> Iterator[Path]:
    yield from (root / folder / "ld.lld" for root in roots() for folder in ("llvm/bin", "lib/llvm/bin"))
    yield from (Path(found) for name in ("ld.lld-22", "ld.lld") if (found := shutil.which(name)))
    yield _SYSTEM_LIBRARIES / "llvm-22/bin/ld.lld"


def _library_folders() -> Iterator[Path]:
    yield from (root / folder / "amdgcn/bitcode" for root in roots() for folder in ("", "lib"))
    for pattern in "llvm-*/lib/clang/*", "*-linux-gnu":
        yield from sorted(_SYSTEM_LIBRARIES.glob(f"{pattern}/amdgcn/bitcode"), reverse=True)
