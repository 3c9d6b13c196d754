"""For scripts that run with mock_cuda.c as their driver: its state, a stand-in for PyTorch, and a kernel."""

import ctypes
import sys
import types

import tilewright as tw
import tilewright.language as tl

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


class Tensor:
    dtype = "torch.float32"
    nbytes = 4096

    def __init__(self, address, device):
        self.address, self.device, self.is_cuda, self.is_cpu = address, device, device != "cpu", device == "cpu"

    def data_ptr(self):
        return self.address

    def is_contiguous(self):
        return True

    def is_pinned(self):
        return False


def install_torch():
    """Returns the state that its current device and stream come from."""
    state = types.SimpleNamespace(device=0, streams={0: 0, 1: 0})
    sys.modules["torch"] = types.SimpleNamespace(Tensor=Tensor)
    sys.modules["torch.cuda"] = types.SimpleNamespace(is_initialized=lambda: True)
    sys.modules["torch._C"] = types.SimpleNamespace(
        _cuda_getDevice=lambda: state.device, _cuda_getCurrentRawStream=state.streams.__getitem__
    )
    return state


@tw.jit
def fill(out, value):
    tl.store(out, value)


@tw.jit
def square(x, steps, SIZE: tl.constexpr):
    at = x + tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    acc = tl.zeros([SIZE, SIZE], tl.float32)
    for step in range(steps):
        acc = tl.dot(tl.load(at + step * 16), tl.load(at + step * 32), acc)
    tl.store(at, acc)
