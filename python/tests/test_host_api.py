"""What libraries use round a launch: a kernel's attributes, hooks, knobs, wrapped arrays and cache managers."""

import contextvars
import os
import pickle

import numpy as np
import pytest
from assembly import instructions

import tilewright as tw
import tilewright.language as tl
from tilewright import knobs
from tilewright.runtime import cache, driver


def put(out, value, SCALE: tl.constexpr = 1):
    tl.store(out, value * SCALE)


@pytest.fixture
def out(dev):
    return dev.put(np.zeros(1, np.int32))


def test_a_kernels_attributes():
    kernel = tw.jit(do_not_specialize=["value"], do_not_specialize_on_alignment=[0], noinline=True)(put)
    assert [(p.num, p.name, p.do_not_specialize, p.do_not_specialize_on_alignment) for p in kernel.params] == [
        (0, "out", False, True),
        (1, "value", True, False),
        (2, "SCALE", False, False),
    ]
    assert kernel.constexprs == [2] and kernel.params[2].default == 1 and kernel.noinline
    assert kernel.fn is put and kernel.__globals__ is globals() and kernel.parse().body[0].name == "put"
    assert tw.KernelInterface[int].__origin__ is tw.KernelInterface


def test_repr_names_each_compiled_kernel():
    kernel = tw.jit(repr=lambda given: f"put_{given.signature['out'][1:]}_x{given.constants['SCALE']}")(put)
    compiled = kernel.warmup(tw.MockTensor(tl.int8), 2, 5, grid=(1,))
    assert compiled.name == compiled.metadata.name == "put_i8_x5"
    assert ".entry put_i8_x5(" in instructions(compiled) or ".amdhsa_kernel put_i8_x5\n" in instructions(compiled)


def test_run_launches_or_only_compiles(dev, out):
    kernel = tw.jit(put)
    compiled = kernel.run(out, value=3, grid=None, warmup=True)
    assert dev.get(out)[0] == 0
    assert kernel.run(out, grid=(1,), value=3, warmup=False) is compiled and dev.get(out)[0] == 3
    with pytest.raises(TypeError, match="run needs the keyword 'grid'"):
        kernel.run(out, 3, warmup=False)


@pytest.mark.parametrize("on_class", [False, True])
def test_a_patched_run_sees_launches(dev, out, monkeypatch, on_class):
    kernel, seen = tw.jit(put), []
    kernel[(1,)](out, 2)
    owner = tw.JITFunction if on_class else kernel
    plain = owner.run
    monkeypatch.setattr(owner, "run", lambda *args, **kwargs: seen.append(kwargs) or plain(*args, **kwargs))
    kernel[(1,)](out, 2, SCALE=3)
    assert seen == [{"grid": (1,), "warmup": False, "SCALE": 3}] and dev.get(out)[0] == 6


def test_pre_run_hooks(out):
    kernel, seen = tw.jit(put), []
    kernel[(1,)](out, 2)
    kernel.add_pre_run_hook(lambda *args, **kwargs: seen.append((args, kwargs)))
    kernel[(1,)](out, value=2)
    kernel.pre_run_hooks = []
    kernel[(1,)](out, 2)
    assert seen == [((out,), {"value": 2})]


def test_launch_hooks_get_the_kernels_metadata(dev, out):
    def describe(grid, metadata, arguments):
        return {"work": (grid, metadata.num_warps, arguments["value"], arguments["SCALE"])}

    def enter(metadata):
        seen.append((metadata.get()["name"], metadata.get()["work"], dev.get(out)[0]))

    kernel, seen = tw.jit(launch_metadata=describe)(put), []
    with knobs.runtime.scope():
        knobs.runtime.launch_exit_hook = lambda metadata: seen.append(dev.get(out)[0])
        knobs.runtime.launch_enter_hook.add(enter)
        try:
            compiled = kernel[(2,)](out, 3, num_warps=2)
            compiled[1, 1, 1](out, 5, 1)
        finally:
            knobs.runtime.launch_enter_hook.remove(enter)
    kernel[(1,)](out, 7)
    assert seen == [("put", ((2, 1, 1), 2, 3, 1), 0), 3, ("put", ((1, 1, 1), 2, 5, 1), 3), 5]


def test_a_compiled_kernel_runs_after_pickling(dev, out):
    compiled = tw.jit(put)[(1,)](out, 2, 3)
    state, seen = compiled.__getstate__(), []
    copy = object.__new__(type(compiled))
    vars(copy).update(pickle.loads(pickle.dumps(state | {"src": None})), src=compiled.src)
    copy._init_handles()
    stream = driver.active.get_current_stream(0)
    copy.run(1, 1, 1, stream, copy.function, copy.packed_metadata, "it", seen.append, None, out, 7, 3)
    assert dev.get(out)[0] == 21 and seen == ["it"] and copy.metadata._asdict()["num_warps"] == 4


def test_a_relaunch_can_name_its_stream(run_on_mock):
    run_on_mock("""
        mock.install_torch().streams[0] = 0x1000
        out = mock.Tensor(256, "cuda:0")
        compiled = fill[(1,)](out, 2.0)
        assert driver.active.get_current_stream(0) == 0x1000 and driver.active.get_device_capability(1) == (8, 6)
        for given, used in (0x2000, 0x2000), (0, 0), (None, 0x1000):
            compiled[1, 1, 1](out, 2.0, stream=given)
            assert last.stream == used
    """)


def test_reinterpret_changes_the_pointers_type(dev, out):
    wrapped = tw.reinterpret(out, tl.float32)
    assert tw.jit(put)[(1,)](wrapped, 2).src.signature["out"] == "*fp32"
    assert dev.get(out)[0] == 0x40000000 and wrapped.shape == (1,) and wrapped.data_ptr() == out.data_ptr()
    assert tw.reinterpret(wrapped, out.dtype) is out
    with pytest.raises(TypeError, match="takes an array, not a 'list'"):
        tw.reinterpret([], tl.int8)


def test_a_reinterpreted_array_keeps_its_bounds(simulator):
    with pytest.raises(RuntimeError, match="'out'"):
        tw.jit(put)[(1,)](tw.reinterpret(np.zeros(1, np.int32), tl.int64), 2)


def test_the_debug_knob_recompiles(out):
    kernel = tw.jit(put)
    assert not kernel[(1,)](out, 2).metadata.debug
    with knobs.runtime.scope():
        knobs.runtime.debug = True
        assert kernel[(1,)](out, 2, debug=False).metadata.debug and kernel[(1,)](out, 2).metadata.debug
    assert not kernel[(1,)](out, 2).metadata.debug


def test_triton_interpret_and_triton_debug(run_on_mock):
    source = """
        out = np.zeros(1, np.float32)
        assert fill[(1,)](out, 2.0).metadata.debug and out[0] == 2 and last.count == 0
        assert isinstance(fill, tw.runtime.interpreter.InterpretedFunction)
    """
    assert run_on_mock(source, TRITON_INTERPRET=1, TRITON_DEBUG="true").stderr == ""
    run_on_mock("assert not driver.active.is_simulated()", TRITON_INTERPRET=0)


def test_a_knob_overrides_its_variables_within_a_scope(monkeypatch):
    monkeypatch.delenv("TILEWRIGHT_CACHE_DIR")
    monkeypatch.setenv("TRITON_CACHE_DIR", "/theirs")
    with knobs.cache.scope():
        assert knobs.cache.dir == "/theirs"
        knobs.cache.dir = "/ours"
        assert knobs.cache.dir == os.environ["TILEWRIGHT_CACHE_DIR"] == "/ours"
    assert knobs.cache.dir == "/theirs" and "TILEWRIGHT_CACHE_DIR" not in os.environ


class Recorder(cache.FileCacheManager):
    written = []

    def put(self, data, filename, binary=True):
        self.written.append(filename)
        return super().put(data, filename, binary)


def test_a_cache_manager_keeps_compiled_kernels(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_CACHE_MANAGER", f"{__name__}:Recorder")
    monkeypatch.setattr(Recorder, "written", [])
    for _ in range(2):
        tw.jit(put).warmup(np.int32, 2)
    assert len(Recorder.written) == 1
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    tw.jit(put).warmup(np.int32, 2)
    assert len(Recorder.written) == 2
    monkeypatch.setenv("TRITON_CACHE_MANAGER", "Recorder")
    with pytest.raises(ValueError, match="TRITON_CACHE_MANAGER: expected 'module:Class'"):
        cache.get_cache_manager("00")


def test_a_cache_managers_files_and_groups():
    manager = cache.get_cache_manager("c0ffee")
    assert manager.get_file("a") is None and manager.get_group("both") is None
    paths = {"a": manager.put(b"\xff", "a"), "b": manager.put("text", "b", binary=False)}
    manager.put_group("both", paths)
    os.unlink(paths["b"])
    again = cache.get_cache_manager("c0ffee")
    assert again.get_group("both") == {"a": again.get_file("a")} and os.path.getsize(paths["a"]) == 1


def test_set_allocator_is_recorded():
    context = contextvars.copy_context()
    context.run(tw.set_allocator, print)
    assert context[tw.runtime._allocation._allocator] is print
