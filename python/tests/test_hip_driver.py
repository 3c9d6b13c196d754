"""The way from a launch to HIP, against mock_hip.c and then the real library. Each test is a new process."""

import ctypes.util
import importlib.util
import os
import shutil
import textwrap
from pathlib import Path

import pytest

from tilewright.runtime import hip

PREAMBLE = """
import json, struct
import numpy as np, pytest
import tilewright as tw, tilewright.language as tl
from tilewright import _C
from tilewright.runtime import driver
import mock_hip as mock
from mock_hip import fill, last
"""


@pytest.fixture(scope="session")
def mock_library(build_mock):
    triton = importlib.util.find_spec("triton") or pytest.skip("needs HIP's headers, from Triton's wheel")
    headers = Path(triton.origin).parent / "backends/amd/include"
    return build_mock("mock_hip.c", "libamdhip64.so", f"-I{headers}") / "libamdhip64.so"


@pytest.fixture
def without_cuda(mock_folder):
    """The variables that leave CUDA with no GPU, whatever the machine has."""
    path = os.pathsep.join(filter(None, [str(mock_folder), os.environ.get("LD_LIBRARY_PATH")]))
    unset = dict.fromkeys(["TILEWRIGHT_SIMULATE", "TILEWRIGHT_HIP_LIBRARY"])
    return unset | {"LD_LIBRARY_PATH": path, "MOCK_NO_DEVICE": 1}


@pytest.fixture
def run(run_python, without_cuda, mock_library):
    defaults = without_cuda | {"MOCK_HIP": mock_library}
    return lambda source, **variables: run_python(PREAMBLE + textwrap.dedent(source), **defaults | variables)


@pytest.mark.parametrize("device, arch, wave", [(0, "gfx942", 64), (1, "gfx950", 64), (2, "gfx1250", 32)])
def test_a_launch_matches_the_code_objects_metadata(run, device, arch, wave):
    result = run(f"""
        @tw.jit
        def mixed(out, small, one, large, real, truth, nothing, half: tl.float16, byte: tl.int8, wide: tl.float64):
            tl.store(out, small + one + large + real + truth + half + byte + wide)

        mock.library.hipSetDevice({device})
        out = tw.to_device(np.zeros(1, np.float32))
        kernel = mixed[3, 2](out, -2, 1, 1 << 40, 1.5, True, None, 2.5, -3, 0.1, num_warps=2, waves_per_eu=2)
        assert (last.count, last.device, last.grid[:], last.stream, last.cooperative) == (1, {device}, [3, 2, 1], 0, 0)
        assert (kernel.metadata.target.arch, last.threads) == ("{arch}", 2 * {wave})
        unpack = lambda: struct.unpack_from("@Piqf?ebd", bytes(last.arguments))
        assert unpack() == (out.data_ptr(), -2, 1 << 40, 1.5, True, 2.5, -3, 0.1)

        assert mixed[(5,)](out, 3, 1, 1 << 41, 0.0, False, None, 0, 7, 2, num_warps=2, waves_per_eu=2) is kernel
        assert unpack() == (out.data_ptr(), 3, 1 << 41, 0, False, 0, 7, 2)
        assert mock.variable("Modules").value == 1
    """)
    assert "simulator" not in result.stderr


def test_a_recipe_that_does_not_match_its_code_object_is_refused(run):
    run("""
        out = tw.to_device(np.zeros(1, np.float32))
        kernel = fill.warmup(out, 2.0)
        recipe = json.loads(kernel.recipe)

        def launch(device=0, kind="f32", **fields):
            parameters = [recipe["parameters"][0], dict(name="value", kind=kind)]
            changed = recipe | dict(parameters=parameters, variants=[recipe["variants"][0] | fields])
            loaded = _C.load(device, json.dumps(changed), kernel.kernel)
            mock.launch_loaded(loaded, (1,), out=("*fp32", out), value=("fp32", 2.0))

        launch()
        for change, message in [
            (dict(entry="other"), "cannot load the kernel: .*mockError500"),
            (dict(device=1), "cannot load the kernel: .*mockError209"),
            (dict(kind="f64"), "cannot launch the kernel: .*size == module->sizes"),
            (dict(threads=512), "out of threads: the kernel needs 512, but the limit is 256"),
            (dict(ctas=2), "cannot be a cluster"),
            (dict(scratch_bytes=128), "takes no tensor maps or scratch memory"),
        ]:
            with pytest.raises((RuntimeError, tw.OutOfResources), match=message):
                launch(**change)
            assert mock.library.hipGetLastError() == 0
    """)


def test_a_launch_follows_pytorchs_device_and_stream(run):
    run("""
        torch = mock.install_torch(hip="6.4")
        torch.streams.update({0: 0x1000, 2: 0x2000})
        first = fill[(1,)](mock.Tensor(256, "cuda:0"), 2.0)
        assert (last.device, last.stream, first.metadata.target.arch) == (0, 0x1000, "gfx942")
        torch.device = 2
        second = fill[(1,)](mock.Tensor(512, "cuda:2"), 2.0)
        assert (last.device, last.stream, second.metadata.target.arch) == (2, 0x2000, "gfx1250")
        assert mock.current_device() == 0 and driver.active.get_current_stream(0) == 0x1000
        with pytest.raises(ValueError, match="'fill' was compiled for gfx942, but GPU 2 is .*gfx1250"):
            first[(1,)](mock.Tensor(512, "cuda:2"), 2.0)
        with pytest.raises(ValueError, match="argument 'out' of 'fill' is a tensor on 'cpu'"):
            fill[(1,)](mock.Tensor(256, "cpu"), 2.0)
    """)


def test_cuda_comes_first_unless_pytorch_is_built_for_rocm(run):
    script = "mock.install_torch(hip={!r}); assert driver.active.get_current_target().backend == {!r}"
    run(script.format(None, "cuda"), MOCK_NO_DEVICE=None)
    run(script.format("6.4", "hip"), MOCK_NO_DEVICE=None)
    late = """
        assert driver.active.get_current_target().backend == "cuda"
        mock.install_torch(hip="6.4")
        with pytest.raises(RuntimeError, match="PyTorch uses AMD's GPUs, .* import torch before"):
            fill[(1,)](mock.Tensor(256, "cuda:0"), 2.0)
    """
    run(late, MOCK_NO_DEVICE=None)


def test_dlpacks_arrays_are_checked_and_ordered(run):
    run("""
        torch, memory = mock.install_torch(hip="6.4"), np.zeros(8, np.float32)
        array = mock.Exported(memory[4:], (10, 0))
        for torch.streams[0] in 0, 0x1000:
            fill[(1,)](array, 2.0)
            assert struct.unpack_from("P", bytes(last.arguments)) == (memory.ctypes.data + 16,)
        assert [stream for stream in array.streams if stream is not None] == [0, 0x1000]
        for device, place in ((10, 1), "on AMD's GPU 1"), ((2, 0), "on NVIDIA's GPU 0"), ((1, 0), "in host memory"):
            with pytest.raises(ValueError, match=f"argument 'out' of 'fill' is an array {place}, but"):
                fill[(1,)](mock.Exported(memory, device), 2.0)
    """)


def test_lds_is_dynamic_and_held_to_the_devices_limit(run):
    run("""
        @tw.jit
        def total(x):
            tl.store(x, tl.sum(tl.load(x + tl.arange(0, 4096))))

        x = tw.to_device(np.zeros(4096, np.float32))
        kernel = total[(1,)](x)
        assert last.shared_bytes == kernel.metadata.shared > 4
        mock.variable("SharedLimit").value = 4
        with pytest.raises(tw.OutOfResources) as raised:
            total[(1,)](x, num_warps=8)
        assert (raised.value.name, raised.value.limit, last.count) == ("shared memory", 4, 1)
    """)


def test_kinds_and_sizes_of_grids(run):
    run("""
        out = tw.to_device(np.zeros(1, np.float32))
        fill[2**24 - 1, 65535, 3](out, 2.0, launch_pdl=True, num_ctas=2)
        assert (last.grid[:], last.threads, last.cooperative) == ([2**24 - 1, 65535, 3], 256, 0)
        with pytest.raises(RuntimeError, match="16777216 programs of 256 threads along axis 0: .* allows 16777215"):
            fill[(2**24,)](out, 2.0)
        fill[4, 2](out, 2.0, launch_cooperative_grid=True)
        assert (last.count, last.grid[:], last.cooperative) == (2, [4, 2, 1], 1)
        with pytest.raises(RuntimeError, match="cannot launch the kernel: .*mockError720"):
            fill[(100000,)](out, 2.0, launch_cooperative_grid=True)
    """)


def test_memory_events_and_properties(run):
    run("""
        from tilewright.runtime import contents
        mock.install_torch(hip="6.4").streams[0] = 0x1000
        values = np.arange(12, dtype=np.float32).reshape(3, 4).T
        array = tw.to_device(values)
        saved = contents.save(array)
        assert last.stream == 0x1000
        contents.zero(array)
        assert (saved.numpy() == values).all() and not array.numpy().any()
        assert driver.active.elapsed_ms(lambda: [fill[(2,)](array, 2.0) for _ in range(3)]) == 6
        assert (mock.variable("Events").value, mock.variable("Allocations").value) == (0, 2)
        del array, saved
        assert mock.variable("Allocations").value == 0
        with pytest.raises(RuntimeError, match="cannot allocate GPU memory: .*mockError2"):
            tw.to_device(np.zeros(1 << 20))

        assert driver.active.utils.get_device_properties(1) == dict(
            name="Mock Instinct 1", arch="gfx950:sramecc+:xnack-", capability=95, warpSize=64, max_num_regs=65536,
            max_shared_mem=160 * 1024, multiprocessor_count=304, max_threads_per_sm=2048, sm_clock_rate=2100000,
            mem_clock_rate=1300000, mem_bus_width=8192,
        )
    """)


def test_the_library_is_found_in_order(run_python, without_cuda, mock_library, tmp_path):
    for root in "chosen", "torch", "rocm", "loader":
        (tmp_path / root / "lib").mkdir(parents=True)
        shutil.copy(mock_library, tmp_path / root / "lib")
    (tmp_path / "torch/__init__.py").write_text("raise ImportError")
    script = """
        import tilewright
        assert tilewright.runtime.driver.active.get_current_target().arch == "gfx942"
        print(*{line.split("/")[-3] for line in open("/proc/self/maps") if "libamdhip64" in line})
    """
    variables = without_cuda | {"ROCM_PATH": tmp_path / "rocm"}
    variables["LD_LIBRARY_PATH"] += f"{os.pathsep}{tmp_path}/loader/lib"
    chosen = {"TILEWRIGHT_HIP_LIBRARY": tmp_path / "chosen/lib/libamdhip64.so"}
    assert run_python(script, **variables | chosen).stdout == "chosen\n"
    for root in "torch", "rocm", "loader":
        assert run_python(script, **variables).stdout == f"{root}\n"
        shutil.rmtree(tmp_path / root / "lib")


#: Runs in the simulator, which says why.
FILLS = """
    import numpy as np
    from mock_host import Exported, fill
    out = np.zeros(4, np.float32)
    fill[(1,)](Exported(out[1:], (1, 0)), 2.0)
    assert out.tolist() == [0, 2, 0, 0]
"""


def test_the_simulator_says_what_is_wrong_with_the_library(run_python, without_cuda, mock_library, mock_folder):
    for library, cause in [
        (mock_library, "cannot start HIP: it finds no AMD GPU (mockError100)"),
        (mock_folder / "none.so", f"HIP's library does not load: {mock_folder}/none.so"),
        (mock_folder / "libcuda.so.1", "HIP's library has no function hipInit"),
    ]:
        variables = without_cuda | {"TILEWRIGHT_HIP_LIBRARY": library, "MOCK_NO_HIP_DEVICE": 1}
        assert cause in run_python(FILLS, **variables).stderr


def test_the_real_library_has_every_function_and_says_that_there_is_no_gpu(run_python, without_cuda):
    places = [*map(os.fsdecode, hip.libraries()), Path(__file__).parents[2] / "build/hip/lib/libamdhip64.so"]
    library = next(filter(os.path.isfile, places), None) or ctypes.util.find_library("amdhip64")
    if not library:
        pytest.skip("needs HIP's library")
    # It may need the C++ library that is beside it, and Python would load the system's first.
    if folder := os.path.dirname(library):
        without_cuda["LD_LIBRARY_PATH"] += os.pathsep + folder
    # Every function is looked up before HIP starts.
    result = run_python(FILLS, **without_cuda | {"TILEWRIGHT_HIP_LIBRARY": library, "HIP_VISIBLE_DEVICES": -1})
    assert "cannot start HIP: it finds no AMD GPU (hipErrorNoDevice)" in result.stderr
