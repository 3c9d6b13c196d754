"""For scripts that run with mock_cuda.c as their driver: its state."""

import ctypes

from mock_host import Exported, Tensor, fill, install_torch, launch_loaded, square  # noqa: F401

library = ctypes.CDLL("libcuda.so.1")


class Launch(ctypes.Structure):
    _fields_ = [
        ("count", ctypes.c_uint64),
        ("device", ctypes.c_uint64),
        ("grid", ctypes.c_uint64 * 3),
        ("threads", ctypes.c_uint64),
        ("shared_bytes", ctypes.c_uint64),
        ("stream", ctypes.c_uint64),
        ("values", ctypes.c_uint64 * 16),
        ("attributes", ctypes.c_uint64),
    ]


last = Launch.in_dll(library, "mockLaunch")
sizes = (ctypes.c_int * 16).in_dll(library, "mockSizes")


def variable(name):
    return ctypes.c_int.in_dll(library, "mock" + name)


def current_context():
    context = ctypes.c_void_p()
    library.cuCtxGetCurrent(ctypes.byref(context))
    return context.value
