"""For scripts that run with mock_hip.c as their HIP: its state. Importing this tells it each recipe's parameters."""

import ctypes
import json
import os

from mock_host import Exported, Tensor, fill, install_torch, launch_loaded  # noqa: F401

from tilewright import _C

library = ctypes.CDLL(os.environ["MOCK_HIP"])


class Launch(ctypes.Structure):
    _fields_ = [
        ("count", ctypes.c_uint64),
        ("device", ctypes.c_uint64),
        ("grid", ctypes.c_uint64 * 3),
        ("threads", ctypes.c_uint64),
        ("shared_bytes", ctypes.c_uint64),
        ("stream", ctypes.c_uint64),
        ("cooperative", ctypes.c_uint64),
        ("arguments", ctypes.c_ubyte * 256),
    ]


last = Launch.in_dll(library, "mockLaunch")


def variable(name):
    return ctypes.c_int.in_dll(library, "mock" + name)


def current_device():
    device = ctypes.c_int()
    library.hipGetDevice(ctypes.byref(device))
    return device.value


def _load(device, recipe, image, original=_C.load):
    kinds = [parameter["kind"] for parameter in json.loads(recipe)["parameters"]]
    sizes = [8 if kind == "pointer" else -(-int(kind.lstrip("bfi")) // 8) for kind in kinds]
    (ctypes.c_int * 32).in_dll(library, "mockSizes")[:] = sizes + [0] * (32 - len(sizes))
    return original(device, recipe, image)


_C.load = _load
