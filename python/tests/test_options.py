"""Launch options that reach the linker, the assembler and the driver."""

import json

import numpy as np
import pytest
from assembly import instructions
from features import is_nvidia, needs_nvidia

import tilewright as tw
import tilewright.language as tl
from tilewright.backends.compiler import GPUTarget
from tilewright.compiler import ASTSource
from tilewright.errors import PTXASError
from tilewright.language.extra import libdevice

CALLER = """
declare float @inner(float)
declare float @__nv_floorf(float)
define float @outer(float %x) noinline optnone {
  %whole = call float @__nv_floorf(float %x)
  %y = call float @inner(float %whole)
  ret float %y
}
"""
CALLEE = """
define float @inner(float %x) {
  %y = fmul float %x, FACTOR
  ret float %y
}
"""


@tl.core.extern
def call(symbol, x, _semantic=None):
    return tl.core.extern_elementwise("", "", [x], {(x.dtype,): (symbol, x.dtype)}, is_pure=True, _semantic=_semantic)


def external(x, SYMBOL: tl.constexpr):
    tl.store(x, call(SYMBOL, tl.load(x)))


@tw.jit
def fill(out):
    tl.store(out + tl.program_id(0), 3)


@pytest.fixture
def libraries(tmp_path):
    (tmp_path / "callee.ll").write_text(CALLEE.replace("FACTOR", "3.0"))
    (tmp_path / "the caller.ll").write_text(
        CALLER if is_nvidia() else CALLER.replace("__nv_floorf", "__ocml_floor_f32")
    )
    return {"callee": str(tmp_path / "callee.ll"), "caller": tmp_path / "the caller.ll"}


def test_libraries_call_each_other_and_libdevice(dev, libraries, tmp_path):
    x = dev.put(np.array([2.5], np.float32))
    kernel = tw.jit(external)[(1,)](x, "outer", extern_libs=libraries)
    assert dev.get(x)[0] == 6 and "@outer" not in kernel.asm["llir"]
    (tmp_path / "callee.ll").write_text(CALLEE.replace("FACTOR", "5.0"))
    tw.jit(external)[(1,)](x, "outer", extern_libs=libraries)
    assert dev.get(x)[0] == 30


@needs_nvidia
def test_a_library_can_replace_libdevice(dev, tmp_path):
    (tmp_path / "mine.ll").write_text(CALLEE.replace("FACTOR", "7.0").replace("inner", "__nv_floorf"))
    kernel, x = tw.jit(external), dev.put(np.array([2.5], np.float32))
    kernel[(1,)](x, "__nv_floorf")
    kernel[(1,)](x, "__nv_floorf", extern_libs={"libdevice": str(tmp_path / "mine.ll")})
    assert dev.get(x)[0] == 14


def test_faults_of_libraries(libraries, tmp_path):
    (tmp_path / "prose").write_text("no bitcode")
    for dtype, given, error, text in [
        (np.float32, {}, tw.CompilationError, "calls 'outer', but no library in extern_libs defines it"),
        (np.float32, {"caller": libraries["caller"]}, tw.CompilationError, "calls 'inner', but no library"),
        (np.float64, libraries, tw.CompilationError, r"as 'double \(double\)', but the library defines it as 'float"),
        (np.float32, {"a": tmp_path / "prose"}, tw.CompilationError, "cannot read the library at .*prose"),
        (np.float32, {"a": tmp_path / "absent"}, FileNotFoundError, "cannot read the library 'a' of extern_libs"),
        (np.float32, "a.bc", TypeError, "extern_libs must be a dict"),
    ]:
        with pytest.raises(error, match=text):
            tw.jit(external).warmup(dtype, "outer", extern_libs=given)


@pytest.mark.parametrize("flushes", [True, False])
def test_enable_reflect_ftz(dev, flushes):
    @tw.jit
    def ceiling(x):
        tl.store(x, libdevice.ceil(tl.load(x)))

    x = dev.put(np.array([1e-40], np.float32))
    ceiling[(1,)](x, enable_reflect_ftz=flushes)
    assert dev.get(x)[0] == (0 if flushes and is_nvidia() else 1)


def test_ptx_options_reach_ptxas():
    source, target = ASTSource(fill, {"out": "*i32"}), GPUTarget("cuda", 90)
    plain, slow = (tw.compile(source, target, {"ptx_options": text}) for text in (None, "--opt-level 0"))
    assert plain.asm["ptx"] == slow.asm["ptx"] and plain.asm["cubin"] != slow.asm["cubin"]
    with pytest.raises(PTXASError, match="no-such-option"):
        tw.compile(source, target, {"ptx_options": "--no-such-option"})


@pytest.mark.parametrize("target, mark", [("sm_90a", ".tf32"), ("gfx942", "xf32")])
def test_default_dot_input_precision(monkeypatch, target, mark):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)

    @tw.jit
    def square(x):
        at = x + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)
        tl.store(at, tl.dot(tl.load(at), tl.load(at)))

    assert (mark in instructions(square.warmup(np.float32))) == is_nvidia()
    for precision in "tf32", "ieee":
        compiled = square.warmup(np.float32, default_dot_input_precision=precision)
        assert (mark in instructions(compiled)) == (precision == "tf32")


@pytest.mark.parametrize(
    "options",
    [
        {"num_ctas": 2},
        {"launch_cooperative_grid": True},
        {"launch_pdl": True},
        {"sanitize_overflow": False, "ptx_version": 83, "warp_size": 32, "ir_override": None, "extern_libs": None},
    ],
)
def test_options_that_leave_the_result_alone(dev, options):
    out = dev.put(np.zeros(4, np.int32))
    kernel = fill[(3,)](out, **options)
    assert dev.get(out).tolist() == [3, 3, 3, 0]
    assert json.loads(kernel.recipe)["cooperative"] == ("launch_cooperative_grid" in options)


def test_ir_override_is_refused():
    with pytest.raises(ValueError, match="cannot use ir_override"):
        fill.warmup(np.int32, ir_override="fill.ttgir")


def test_a_parameter_is_an_option_only_by_keyword(dev):
    @tw.jit
    def put(debug, num_warps):
        tl.store(debug, num_warps)

    out = dev.put(np.zeros(1, np.int32))
    assert put[(1,)](out, 3).metadata.num_warps == 4 and dev.get(out)[0] == 3


def test_cooperative_and_dependent_launches_reach_the_driver(run_on_mock):
    run_on_mock("""
        COOPERATIVE, DEPENDENT = 1 << 2, 1 << 6
        torch = mock.install_torch()
        torch.streams[0], mock.sizes[0] = 0x1000, 8
        out = mock.Tensor(256, "cuda:0")
        fill[3, 2](out, 2.0, launch_cooperative_grid=True)
        assert (last.attributes, last.grid[:], last.threads) == (COOPERATIVE, [3, 2, 1], 128)
        assert (last.stream, last.values[0]) == (0x1000, 256)
        fill[(1,)](out, 2.0, launch_cooperative_grid=True, launch_pdl=True)[1, 1, 1](out, 2.0)
        assert last.attributes == COOPERATIVE | DEPENDENT
        fill[(1,)](out, 2.0)
        assert last.attributes == 0
        torch.device = 1  # It has no dependent launches.
        fill[(1,)](out, 2.0, launch_pdl=True)
        assert last.attributes == 0
    """)
