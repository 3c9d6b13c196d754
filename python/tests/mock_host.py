"""For scripts that run on a mock driver: stand-ins for PyTorch and for another library's arrays, and kernels."""

import sys
import types

import tilewright as tw
import tilewright.language as tl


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


class Exported:
    """An array that offers only DLPack, and says that it is on `device`."""

    def __init__(self, array, device):
        self.array, self.dtype, self.device, self.streams = array, array.dtype, device, []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None):
        self.streams.append(stream)
        return self.array.__dlpack__()


def install_torch(hip=None):
    """Returns the state that its current device and stream come from."""
    state = types.SimpleNamespace(device=0, streams={0: 0, 1: 0})
    sys.modules["torch"] = types.SimpleNamespace(Tensor=Tensor)
    sys.modules["torch.version"] = types.SimpleNamespace(hip=hip)
    sys.modules["torch.cuda"] = types.SimpleNamespace(is_initialized=lambda: True)
    sys.modules["torch._C"] = types.SimpleNamespace(
        _cuda_getDevice=lambda: state.device, _cuda_getCurrentRawStream=state.streams.__getitem__
    )
    return state


def launch_loaded(loaded, grid, **arguments):
    """Launches what `_C.load` gave. Each argument is (type, value)."""
    signature = tw._C.Signature("k", [(name, kind) for name, (kind, _) in arguments.items()], False)
    kernel = types.SimpleNamespace(_signature=signature, module={0: loaded})
    tw._C.relaunch(kernel, grid, [value for _, value in arguments.values()], None)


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
