"""The way from a launch to CUDA's driver, against mock_cuda.c. Each test is a new process, which loads the mock."""

import pytest


@pytest.fixture
def run(run_on_mock):
    return run_on_mock


def test_a_launch_reaches_the_driver_packed(run):
    result = run("""
        @tw.jit
        def mixed(out, small, one, large, real, truth, nothing, half: tl.float16, SIZE: tl.constexpr):
            tl.store(out, small + one + large + real + truth + half + SIZE)

        out = tw.to_device(np.zeros(1, np.float32))
        mock.sizes[:6] = 8, 4, 8, 4, 1, 2
        kernel = mixed[3, 2](out, -2, 1, 1 << 40, 1.5, True, None, 1.5, 7, num_warps=2)
        assert (last.count, last.device, last.grid[:], last.threads, last.stream) == (1, 0, [3, 2, 1], 64, 0)
        assert last.values[:6] == [out.data_ptr(), 0xFFFFFFFE, 1 << 40, 0x3FC00000, 1, 0x3E00]
        assert ".target sm_90a" in kernel.asm["ptx"]

        assert mixed[(5,)](out, 3, 1, 1 << 41, 0.0, False, None, 0, 7, num_warps=2) is kernel
        assert last.values[:6] == [out.data_ptr(), 3, 1 << 41, 0, 0, 0]
        assert mock.variable("Modules").value == 1
        mixed[0, 2](out, 3, 1, 1 << 41, 0.0, False, None, 0, 7, num_warps=2)
        assert last.count == 2
        assert mock.current_context() is None
    """)
    assert "simulator" not in result.stderr


def test_a_launch_follows_pytorchs_device_and_stream(run):
    run("""
        torch = mock.install_torch()
        torch.streams.update({0: 0x1000, 1: 0x2000})
        first = fill[(1,)](mock.Tensor(256, "cuda:0"), 2.0)
        assert (last.device, last.stream, first.metadata.target.arch) == (0, 0x1000, 90)
        torch.device = 1
        second = fill[(1,)](mock.Tensor(512, "cuda:1"), 2.0)
        assert (last.device, last.stream, second.metadata.target.arch) == (1, 0x2000, 86)
        torch.device, torch.streams[0] = 0, 0x3000
        assert fill[(1,)](mock.Tensor(256, "cuda:0"), 2.0) is first
        assert (last.device, last.stream, mock.variable("Modules").value) == (0, 0x3000, 2)
    """)


def test_threads_with_no_context_can_launch(run):
    run("""
        from concurrent.futures import ThreadPoolExecutor
        out = tw.to_device(np.zeros(1, np.float32))
        with ThreadPoolExecutor(4) as pool:
            kernels = list(pool.map(lambda _: fill[(1,)](out, 2.0), range(100)))
        assert len({kernel.hash for kernel in kernels}) == 1 and last.count > 0
    """)


def test_an_array_in_the_wrong_place_is_an_error_that_names_it(run):
    run("""
        import os
        torch = mock.install_torch()
        on_gpu = tw.to_device(np.zeros(1, np.float32))
        fill[(1,)](on_gpu, 2.0)
        for host in np.zeros(1, np.float32), mock.Tensor(256, "cpu"):
            with pytest.raises(ValueError, match="argument 'out' of 'fill' is .* runs on GPU 0"):
                fill[(1,)](host, 2.0)
        torch.device = 1
        with pytest.raises(ValueError, match="argument 'out' of 'fill' is an array on GPU 0, .* on GPU 1"):
            fill[(1,)](on_gpu, 2.0)

        os.environ["TILEWRIGHT_SIMULATE"] = "sm_80"
        for remote in on_gpu, mock.Tensor(256, "cuda:0"):
            with pytest.raises(ValueError, match="argument 'out' of 'fill' is .* runs in the simulator"):
                fill[(1,)](remote, 2.0)
        host = np.zeros(1, np.float32)
        fill[(1,)](host, 2.0)
        assert host[0] == 2 and last.count == 1
    """)


def test_dlpacks_arrays_are_ordered_on_the_launchs_stream(run):
    run("""
        torch, memory = mock.install_torch(), np.zeros(8, np.float32)
        array = mock.Exported(memory[4:], (2, 0))
        mock.sizes[0] = 8
        fill[(1,)](array, 2.0)
        torch.streams[0] = 0x1000
        fill[(1,)](array, 2.0)
        assert last.values[0] == memory.ctypes.data + 16 and list(filter(None, array.streams)) == [1, 0x1000]
        with pytest.raises(ValueError, match="argument 'out' of 'fill' is an array on AMD's GPU 0, but"):
            fill[(1,)](mock.Exported(memory, (10, 0)), 2.0)
    """)


def test_device_arrays_copy_both_ways_and_are_freed(run):
    run("""
        values = np.arange(12, dtype=np.int16).reshape(3, 4).T
        array, empty = tw.to_device(values), tw.to_device(np.zeros((0, 3)))
        assert (array.numpy() == values).all() and empty.numpy().shape == (0, 3)
        assert mock.variable("Allocations").value == 2
        del array, empty
        assert mock.variable("Allocations").value == 0
        with pytest.raises(RuntimeError, match="cannot allocate GPU memory: out of memory"):
            tw.to_device(np.zeros(1 << 20))
    """)


def test_large_shared_memory_is_asked_for(run):
    run("""
        kernel = mock.square[(1,)](tw.to_device(np.zeros(1, np.float16)), 4, 128, num_warps=8)
        assert last.shared_bytes == kernel.metadata.shared > 48 * 1024
    """)


@pytest.mark.parametrize("ctas, cooperative", [(2, False), (16, False), (4, True)])
def test_a_cluster_is_launched_as_its_ctas(run, ctas, cooperative):
    run(f"""
        import json
        from tilewright import _C
        variant = dict(entry="k", threads=64, shared_bytes=0, ctas={ctas}, guards=[])
        variant["grid"] = ["grid.x", "grid.y", "grid.z"]
        recipe = dict(version=1, name="k", target="sm_90a", parameters=[], variants=[variant])
        recipe["cooperative"] = {cooperative}
        mock.variable("Ctas").value = {ctas}
        loaded = _C.load(0, json.dumps(recipe), b"\\x7fELF")
        mock.launch_loaded(loaded, (3, 2))
        assert (last.grid[:], last.threads) == ([3 * {ctas}, 2, 1], 64)
        with pytest.raises(RuntimeError, match="programs of {ctas} CTAs along axis 0"):
            mock.launch_loaded(loaded, (2**31 // {ctas},))
        assert last.count == 1
    """)


#: Loads a kernel whose one map is of `address`, with `rows` along its second dimension.
WITH_A_MAP = """
        import ctypes, json
        from tilewright import _C
        driver = ctypes.CDLL("libcuda.so.1")
        encoded = (ctypes.c_int64 * 38).in_dll(driver, "mockMap")
        words = (ctypes.c_uint64 * 2).in_dll(driver, "mockMapWords")
        mock.variable("FirstMap").value = 2

        def load(**fields):
            tensor = dict(name="x", address="$0", shape=["2", "$1", "7", "64"], strides=["65536", "1024", "128"])
            variant = dict(entry="k", threads=64, shared_bytes=0, guards=[], grid=["1"] * 3, maps=[tensor | fields])
            parameters = [dict(name=name, kind="i64") for name in ("address", "rows")]
            recipe = dict(version=1, name="k", target="sm_90a", parameters=parameters, variants=[variant])
            loaded = _C.load(0, json.dumps(recipe), b"\\x7fELF")
            return lambda address, rows: mock.launch_loaded(loaded, (1,), address=("i64", address), rows=("i64", rows))
"""


def test_a_tiled_map_is_encoded_once_for_each_array(run):
    run(f"""{WITH_A_MAP}
        launch = load(element="bf16", box=[1, 2, 4, 32], swizzle_bytes=64, fills_nan=True)
        launch(4096, 5)
        assert encoded[:8] == [9, 4, 4096, 0, 2, 2, 1, 0]
        assert encoded[8:28] == [64, 7, 5, 2, 0, 128, 1024, 65536, 0, 0, 32, 4, 2, 1, 0, 1, 1, 1, 1, 0]
        assert words[:] == [4096, 2**64 - 1 - 2**21]
        launch(4096, 5)
        assert (last.count, mock.variable("Encodings").value, words[0]) == (2, 1, 4096)
        launch(8192, 65)
        assert words[:] == [8192, 2**64 - 1]
        mock.variable("Version").value = 13020
        launch(4096, 5)
        assert words[:] == [4096, 2**64 - 1]
        with pytest.raises(RuntimeError, match="cannot launch 'k': the descriptor 'x' starts at address 0x1008"):
            launch(4104, 5)
        assert last.count == 4
    """)


def test_padded_fp4_has_a_type_of_its_own(run):
    run(f"""{WITH_A_MAP}
        launch = load(element="i8", shape=["2", "$1", "7", "256"], box=[1, 1, 4, 128], padded_fp4=True)
        launch(4096, 5)
        assert (encoded[0], encoded[8], encoded[18]) == (14, 256, 128)
        launch(0, 0)
        assert (encoded[0], encoded[8]) == (14, 128)
    """)


def test_an_im2col_map_has_its_corners_innermost_first_even_if_it_is_empty(run):
    run(f"""{WITH_A_MAP}
        corners = dict(lower=[-1, -2], upper=[-3, -4], element_strides=[1, 2, 3, 1])
        launch = load(element="f32", box=[128, 16], fills_nan=True, **corners)
        launch(4096, 5)
        assert encoded[:8] == [7, 4, 4096, 0, 0, 2, 1, 1]
        assert (encoded[18:20], encoded[23:27]) == ([16, 128], [1, 3, 2, 1])
        assert (encoded[28:30], encoded[33:35]) == ([-2, -1], [-4, -3])
        launch(0, 0)
        assert (encoded[8], encoded[13:16]) == (1, [0, 0, 0])
        assert np.isnan(ctypes.c_float.from_address(words[0]).value)
    """)


def test_the_limits_of_the_device_raise_out_of_resources(run):
    run("""
        out = tw.to_device(np.zeros(1, np.float16))
        mock.variable("MaxThreads").value = 256
        with pytest.raises(tw.OutOfResources) as raised:
            fill[(1,)](out, 2.0, num_warps=16)
        assert (raised.value.name, raised.value.required, raised.value.limit) == ("threads", 512, 256)
        mock.variable("SharedLimit").value = 1000
        with pytest.raises(tw.OutOfResources) as raised:
            mock.square[(1,)](out, 4, 64)
        assert (raised.value.name, raised.value.limit, last.count) == ("shared memory", 1000, 0)
    """)


def test_a_failed_launch_names_the_drivers_error(run):
    run("""
        mock.variable("LaunchStatus").value = 700
        with pytest.raises(RuntimeError, match="cannot launch the kernel: .*MOCK_ERROR_700"):
            fill[(1,)](tw.to_device(np.zeros(1, np.float32)), 2.0)
    """)


def test_properties_and_timing(run):
    run("""
        properties = driver.active.utils.get_device_properties(1)
        assert (properties["name"], properties["capability"]) == ("Mock GPU 1", 86)
        assert (properties["multiprocessor_count"], properties["max_shared_mem"]) == (132, 232448)
        out = tw.to_device(np.zeros(1, np.float32))
        assert driver.active.elapsed_ms(lambda: [fill[(1,)](out, 2.0) for _ in range(3)]) == 3
        assert mock.variable("Events").value == 0
    """)


def test_a_gpu_needs_ptxas(run):
    run(
        """
        from tilewright.compiler import toolkit
        toolkit._roots = lambda: []
        with pytest.raises(tw.runtime.errors.PTXASError, match="cannot find the ptxas"):
            fill[(1,)](tw.to_device(np.zeros(1, np.float32)), 2.0)
    """,
        TILEWRIGHT_PTXAS=None,
    )


@pytest.mark.parametrize("forced, notices", [(None, 1), ("sm_80", 0)])
def test_with_no_gpu_the_simulator_runs_and_says_so_once(run, forced, notices):
    script = """
        for dtype in np.float32, np.int32:
            out = np.zeros(1, dtype)
            fill[(1,)](out, 2)
            assert out[0] == 2
    """
    result = run(script, MOCK_NO_DEVICE=1, TILEWRIGHT_SIMULATE=forced)
    assert result.stderr.count("kernels run in the simulator") == result.stderr.count("MOCK_ERROR_100") == notices


def test_the_cuda_array_interface(run_on_mock):
    run_on_mock("""
        class Interfaced:
            def __init__(self, **fields):
                self.__cuda_array_interface__ = {"shape": (4, 2), "typestr": "<f2", "data": (4096, False)} | fields

        mock.sizes[0] = 8
        assert fill[(1,)](Interfaced(stream=1), 2.0).src.signature["out"] == "*fp16" and last.values[0] == 4096
        assert mock.variable("Waits").value == 0
        assert fill[(1,)](Interfaced(typestr="|b1", stream=77), 2.0).src.signature["out"] == "*u1"
        assert mock.variable("Waits").value == 1
        assert tw._C.extent_of(Interfaced(strides=(-100, 2))) == (3796, 4100)
        assert tw._C.extent_of(Interfaced(strides=None)) == (4096, 4112)
        for fields, message in ({"mask": 1}, "has a mask"), ({"typestr": "<c8"}, "has elements of type complex64"):
            with pytest.raises(TypeError, match="argument 'out' of 'fill' " + message):
                fill[(1,)](Interfaced(**fields), 2.0)
    """)


def test_launches_and_dropped_kernels_take_no_memory(run_on_mock):
    run_on_mock("""
        import gc
        from test_autotune import blocks, bump, grid
        resident = lambda: gc.collect() * 0 + int(open("/proc/self/statm").read().split()[1]) * 4096
        tuned = tw.autotune(blocks(8, 16), ["n"], do_bench=lambda *_, **__: 1)(bump)
        tuned = tw.heuristics({"n": lambda given: 64})(tuned)
        x = tw.to_device(np.ones(64, np.float32))

        def growth(launches, sizes):
            before = resident()
            for _ in range(launches):
                tuned[grid](x)
            for size in sizes:
                tw.jit(bump.fn)[(1,)](x, 64, size)
            return resident() - before

        # The limit is 20 MB for a million launches, or a thousand compiles, once the allocators have their pools.
        growth(10, range(8, 108))
        assert growth(200_000, ()) < 4e6 and growth(0, range(108, 258)) < 3e6
    """)


def test_dropped_kernels_are_unloaded_unless_a_graph_has_them(run_on_mock):
    run_on_mock("""
        import ctypes, gc
        from test_autotune import bump
        library, x = ctypes.CDLL("libcuda.so.1"), tw.to_device(np.ones(64, np.float32))
        ctypes.c_void_p.in_dll(library, "mockCapturing").value = 7

        def loaded_after(stream, count):
            for _ in range(count):
                tw.jit(bump.fn).warmup(x, 64, 8, grid=(1,))[(1,)](x, 64, 8, stream=stream)
                gc.collect(1)
            return ctypes.c_int.in_dll(library, "mockModules").value

        before = loaded_after(5, 100)
        assert before < 50 and loaded_after(7, 100) == before + 100 and 100 < loaded_after(0, 100) < 150
    """)
