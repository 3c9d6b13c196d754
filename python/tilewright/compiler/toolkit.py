"""Finds `ptxas` and libdevice, in a CUDA toolkit or in NVIDIA's wheels."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ..errors import PTXASError
from .tools import Program, Tool, tool_at

#: The first release of CUDA that reads the PTX that the compiler writes.
_RELEASE = 13
_SYSTEM_TOOLKIT = Path("/usr/local/cuda")

HOW_TO_INSTALL = f"install CUDA {_RELEASE}, or NVIDIA's wheels with: pip install 'tilewright[cuda]'"

_PTXAS = Program("ptxas", "TILEWRIGHT_PTXAS", "CUDA", _RELEASE, "release", HOW_TO_INSTALL, PTXASError)


def find_ptxas(required: bool) -> Tool:
    return _PTXAS.find((root / "bin/ptxas" for root in _roots()), required)


def find_libdevice() -> Tool:
    """Only some kernels need it, so the compiler is the one to complain of its absence."""
    if chosen := os.environ.get("TILEWRIGHT_LIBDEVICE"):
        if not os.path.isfile(chosen):
            raise FileNotFoundError(f"TILEWRIGHT_LIBDEVICE must name libdevice's bitcode, but there is no {chosen}")
        return tool_at(Path(chosen))
    paths = (root / "nvvm/libdevice/libdevice.10.bc" for root in _roots())
    return next((tool_at(path) for path in paths if path.is_file()), Tool())


def _roots() -> Iterator[Path]:
    """The folders that may hold a toolkit, in order of preference."""
    yield from (Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name))
    yield from (Path(entry, "nvidia", f"cu{_RELEASE}") for entry in sys.path if os.path.isabs(entry))
    if ptxas := shutil.which("ptxas"):
        yield Path(ptxas).resolve().parent.parent
    yield _SYSTEM_TOOLKIT
