"""Finds `ptxas` and libdevice, in a CUDA toolkit or in NVIDIA's wheels."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import PTXASError

#: The first release of CUDA that reads the PTX that the compiler writes.
_RELEASE = 13
_SYSTEM_TOOLKIT = Path("/usr/local/cuda")

HOW_TO_INSTALL = f"install CUDA {_RELEASE}, or NVIDIA's wheels with: pip install 'tilewright[cuda]'"


class Tool(NamedTuple):
    """A file, and text that changes when it does. Both are empty if there is none."""

    path: str = ""
    identity: str = ""


def find_ptxas(required: bool) -> Tool:
    chosen = os.environ.get("TILEWRIGHT_PTXAS")
    refused = []
    for path in [Path(chosen)] if chosen else dict.fromkeys(root / "bin/ptxas" for root in _roots()):
        if not path.is_file():
            continue
        tool = _tool(path)
        release = _release_of(tool)
        if release >= _RELEASE:
            return tool
        refused.append(f"{path} is from CUDA {release}" if release else f"{path} does not run as ptxas")
    if chosen:
        cause = refused[0] if refused else f"there is no file {chosen}"
        raise PTXASError(f"TILEWRIGHT_PTXAS must name the ptxas of CUDA {_RELEASE} or later, but {cause}")
    if required:
        seen = f" ({'; '.join(refused)})" if refused else ""
        raise PTXASError(
            f"cannot find the ptxas of CUDA {_RELEASE} or later{seen}\n"
            f"help: set TILEWRIGHT_PTXAS to its path, or {HOW_TO_INSTALL}"
        )
    return Tool()


def find_libdevice() -> Tool:
    """Only some kernels need it, so the compiler is the one to complain of its absence."""
    if chosen := os.environ.get("TILEWRIGHT_LIBDEVICE"):
        if not os.path.isfile(chosen):
            raise FileNotFoundError(f"TILEWRIGHT_LIBDEVICE must name libdevice's bitcode, but there is no {chosen}")
        return _tool(Path(chosen))
    paths = (root / "nvvm/libdevice/libdevice.10.bc" for root in _roots())
    return next((_tool(path) for path in paths if path.is_file()), Tool())


def read_library(name: str, path: str) -> Tool:
    """A library of the user's, which is known by its contents."""
    try:
        return Tool(os.path.abspath(path), hashlib.sha256(Path(path).read_bytes()).hexdigest())
    except OSError as error:
        raise type(error)(f"cannot read the library '{name}' of extern_libs, at {path}: {error.strerror}") from None


def _roots() -> Iterator[Path]:
    """The folders that may hold a toolkit, in order of preference."""
    yield from (Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name))
    yield from (Path(entry, "nvidia", f"cu{_RELEASE}") for entry in sys.path if os.path.isabs(entry))
    if ptxas := shutil.which("ptxas"):
        yield Path(ptxas).resolve().parent.parent
    yield _SYSTEM_TOOLKIT


def _tool(path: Path) -> Tool:
    status = path.stat()
    return Tool(str(path.absolute()), f"{path.resolve()} {status.st_size} {status.st_mtime_ns}")


@functools.cache
def _release_of(ptxas: Tool) -> int:
    """The major version of CUDA that a `ptxas` is from, or 0."""
    try:
        result = subprocess.run([ptxas.path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    found = re.search(rb"release (\d+)\.", result.stdout)
    return int(found[1]) if found else 0
