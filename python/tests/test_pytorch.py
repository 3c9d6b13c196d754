"""PyTorch's tensors as arguments: on the GPU, or on the CPU in the simulator."""

import gc

import pytest

import tilewright as tw
import tilewright.language as tl
from tilewright.tools.tensor_descriptor import TensorDescriptor

torch = pytest.importorskip("torch")


@tw.jit
def copy(target, source, stride):
    i = tl.arange(0, 16)
    tl.store(target + i, tl.load(source + i * stride))


@pytest.fixture
def place(dev):
    if not dev.is_simulated and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return "cpu" if dev.is_simulated else "cuda"


@pytest.fixture
def gpu(place):
    if place != "cuda":
        pytest.skip("needs a GPU")


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "bfloat16", "float8_e4m3fn", "float64"])
def test_a_strided_tensor_of_each_type(place, dtype):
    source = (torch.arange(64, device=place) % 5).to(getattr(torch, dtype))[1::3]
    target = torch.zeros(16, device=place)
    copy[(1,)](target, source, 3)
    assert torch.equal(target, source[:16].float())


def test_a_parameter_and_a_descriptor(place):
    @tw.jit
    def corner(target, source):
        tl.store(target + tl.arange(0, 4)[:, None] * 4 + tl.arange(0, 4), source.load([2, 4]))

    weight, target = torch.nn.Parameter(torch.randn(8, 8, device=place)), torch.zeros(4, 4, device=place)
    corner[(1,)](target, TensorDescriptor.from_tensor(weight, [4, 4]))
    assert torch.equal(target, weight[2:6, 4:])


def test_a_subclass_is_asked_for_its_address(place):
    class Shifted(torch.Tensor):
        def data_ptr(self):
            return super().data_ptr() + 16

    source, target = torch.arange(32.0, device=place), torch.zeros(16, device=place)
    copy[(1,)](target, source.as_subclass(Shifted), 1)
    assert torch.equal(target, source[4:20])


def test_a_dtype_stands_for_a_tensor_in_warmup():
    assert copy.warmup(torch.float32, torch.int8, 2, grid=(1,)).src.signature["source"] == "*i8"


def test_a_tensor_with_no_memory_is_an_error(place):
    with pytest.raises(ValueError, match="argument 'source' of 'copy' is a tensor on 'meta'"):
        copy[(1,)](torch.zeros(16, device=place), torch.zeros(16, device="meta"), 1)


def test_a_host_tensor_is_an_error_unless_it_is_pinned(gpu):
    target, source = torch.zeros(16, device="cuda"), torch.arange(16.0)
    with pytest.raises(ValueError, match="argument 'source' of 'copy' is a tensor on 'cpu'"):
        copy[(1,)](target, source, 1)
    pinned = source.pin_memory()
    copy[(1,)](target, pinned, 1)
    assert torch.equal(target.cpu(), source)


def test_a_launch_is_on_the_current_stream(gpu):
    """A graph captures only the current stream, and runs nothing until it is replayed."""
    target, source = torch.zeros(16, device="cuda"), torch.zeros(16, device="cuda")
    copy[(1,)](target, source, 1)
    source.fill_(7)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        copy[(1,)](target, source, 1)
    assert not target.any()
    graph.replay()
    assert torch.equal(target, source)


def test_a_graph_outlives_its_kernels(gpu):
    target, source = torch.zeros(16, device="cuda"), torch.arange(16.0, device="cuda")

    def launch_and_drop(count):
        for _ in range(count):
            tw.jit(copy.fn)[(1,)](target, source, 1)
        gc.collect()

    launch_and_drop(40)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch_and_drop(2)
    for _ in range(3):
        launch_and_drop(40)
    source += 1
    graph.replay()
    assert torch.equal(target, source)


def test_the_driver_says_where_tensors_go(place):
    assert tw.runtime.driver.active.get_active_torch_device().type == place


def test_tuning_is_hidden_from_autograd(place):
    configs = [tw.Config({}, num_warps=1), tw.Config({}, num_warps=2)]
    tuned = tw.autotune(configs, [], reset_to_zero=["target"], restore_value=["source"], warmup=1, rep=1)(copy)
    target = torch.ones(32, device=place, requires_grad=True)
    source = torch.arange(16.0, device=place, requires_grad=True)
    tuned[(1,)](target, source, 1)
    assert target.tolist() == [*range(16), *[0] * 16] and target._version == source._version == 0


def test_the_interpreter_copies_gpu_tensors_both_ways(gpu, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    both = torch.arange(64.0, device="cuda")
    tw.jit(copy.fn)[(1,)](both[4:], source=both[32:], stride=2)
    assert both.tolist() == [*range(4), *range(32, 64, 2), *range(20, 64)]
