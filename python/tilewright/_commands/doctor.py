"""`tilewright doctor`: what was found on this machine, and how to get the rest."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Callable

from .. import _C, knobs
from ..backends.compiler import name_of
from ..backends.devices import target_of
from ..compiler import rocm, toolkit
from ..compiler.tools import Tool
from ..errors import TilewrightError
from ..runtime.driver import driver

#: The name, the vendor whose GPUs need it, how to find it, and how to get it.
_TOOLS: list[tuple[str, str, Callable[[], Tool], str]] = [
    ("ptxas", "cuda", lambda: toolkit.find_ptxas(required=True), ""),
    ("libdevice", "cuda", toolkit.find_libdevice, toolkit.HOW_TO_INSTALL),
    ("ld.lld", "hip", lambda: rocm.find_linker(required=True), ""),
    ("ROCm's libraries", "hip", rocm.find_device_libraries, rocm.HOW_TO_INSTALL_LIBRARIES),
]


def run() -> int:
    """Gives 1 if a GPU of this machine cannot be used in full."""
    _show("Tilewright", f"{_C.version}, on Python {platform.python_version()} ({sys.executable})")
    vendors, problems = set(), 0
    for ordinal in range(_C.count_gpus()):
        gpu, target = _C.device_properties(ordinal), target_of(ordinal)
        vendors.add(target.backend)
        try:
            _show(f"GPU {ordinal}", f"{gpu['name']}, {name_of(target)}, {gpu['multiprocessor_count']} processors")
        except ValueError as error:
            _show(f"GPU {ordinal}", f"{gpu['name']}: {error}")
            problems += 1
    if vendors:
        _show("driver", _loaded_driver())
    else:
        _show("GPUs", f"none: {_C.why_no_gpu()}\nhelp: a GPU needs NVIDIA's driver for CUDA 13, or ROCm 6 or later")
    for name, vendor, find, how in _TOOLS:
        try:
            found = find().path or f"not found\nhelp: {how}"
        except (TilewrightError, OSError) as error:
            found = str(error)
        is_missing = not os.path.exists(found)
        problems += is_missing and vendor in vendors
        users = "NVIDIA's" if vendor == "cuda" else "AMD's"
        _show(name, found + f"\nonly {users} targets use it" * (is_missing and vendor not in vendors))
    _show("cache", knobs.cache.dir + " (cannot be written)" * (not _can_write(knobs.cache.dir)))
    if driver.active.is_simulated():
        _show("kernels run", f"in the simulator, as {name_of(driver.active.get_current_target())}")
    else:
        _show("kernels run", f"on GPU {driver.active.get_current_device()}")
    return int(problems > 0)


def _show(name: str, text: str) -> None:
    print(f"{name:18}" + text.replace("\n", "\n" + " " * 18))


def _loaded_driver() -> str:
    """Its file, whose name holds its version."""
    with open("/proc/self/maps") as maps:
        files = {line.split(maxsplit=5)[-1].strip() for line in maps}
    return ", ".join(sorted(file for file in files if os.path.basename(file).startswith(("libcuda.", "libamdhip64."))))


def _can_write(folder: str) -> bool:
    folder = os.path.abspath(folder)
    return (
        os.path.isdir(folder) and os.access(folder, os.W_OK)
        if os.path.exists(folder)
        else _can_write(os.path.dirname(folder))
    )
