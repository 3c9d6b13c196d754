"""`compile`, the compiled kernel, its key, and finding NVIDIA's tools."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl
from tilewright import _C
from tilewright.backends.compiler import GPUTarget
from tilewright.compiler import ASTSource, toolkit
from tilewright.errors import PTXASError

H100 = GPUTarget("cuda", 90, 32)
SIGNATURE = {"x": "*fp32", "factor": "fp32", "SIZE": "constexpr"}


@tw.jit
def scale(x, factor, SIZE: tl.constexpr):
    at = x + tl.arange(0, SIZE)
    tl.store(at, tl.load(at) * factor)


def compile_scale(size=8, target=H100, **options):
    return tw.compile(ASTSource(scale, SIGNATURE, {"SIZE": size}), target=target, options=options)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "a cache"))
    return tmp_path / "a cache"


@pytest.fixture
def compiles(cache, monkeypatch):
    """A list with an item for each run of the C++ compiler."""
    runs, original = [], _C.compile
    monkeypatch.setattr(_C, "compile", lambda *args, **kwargs: runs.append(args) or original(*args, **kwargs))
    return runs


@pytest.fixture
def no_toolkit(monkeypatch, tmp_path):
    for name in "CUDA_HOME", "CUDA_PATH", "TILEWRIGHT_PTXAS", "TILEWRIGHT_LIBDEVICE":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(toolkit, "_SYSTEM_TOOLKIT", tmp_path)
    monkeypatch.setattr(toolkit, "sys", type("sys", (), {"path": [str(tmp_path)]}))


def write_ptxas(root, release, otherwise="exit 1"):
    (root / "bin").mkdir(parents=True)
    path = root / "bin/ptxas"
    path.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo "release {release}" && exit\n{otherwise}\n')
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    "arch, name",
    [(80, "sm_80"), (86, "sm_86"), (89, "sm_89"), (90, "sm_90a"), (100, "sm_100a"), (103, "sm_103a"), (120, "sm_120a")],
)
def test_any_target_compiles_through_every_stage(arch, name):
    kernel = compile_scale(target=GPUTarget("cuda", arch, 32), num_warps=2)
    assert list(kernel.asm) == ["tile", "tile_gpu", "llir", "ptx", "cubin"]
    assert f".target {name}\n" in kernel.asm["ptx"] and kernel.asm["cubin"].startswith(b"\x7fELF")
    assert (kernel.name, kernel.metadata.target.arch, kernel.metadata.num_warps) == ("scale", arch, 2)
    assert f"Used {kernel.n_regs} registers" in kernel.assembler_log and kernel.n_spills == 0
    recipe = json.loads(kernel.recipe)
    assert [parameter["kind"] for parameter in recipe["parameters"]] == ["pointer", "f32"]
    assert (recipe["target"], recipe["variants"][0]["threads"]) == (name, 64)


def test_attrs_reach_the_compiler():
    aligned = ASTSource(scale, SIGNATURE, {(2,): 1024}, {(0,): [["tt.divisibility", 16]]})
    assert "ld.global.v4" in tw.compile(aligned, target=H100).asm["ptx"]
    assert "ld.global.v4" not in compile_scale(1024).asm["ptx"]


def test_a_compiled_kernel_launches(dev):
    x = dev.put(np.arange(8, dtype=np.float32))
    kernel = compile_scale(target=None)
    kernel[1, 1, 1](x, 3, 8)
    assert_array_equal(dev.get(x), 3 * np.arange(8))
    with pytest.raises(TypeError, match="'scale' takes 3 arguments, constants included, not 2"):
        kernel[1, 1, 1](x, 3)
    with pytest.raises(TypeError, match="argument 'factor' of 'scale'"):
        kernel[1, 1, 1](x, x, 8)


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: compile_scale(target=GPUTarget("cuda", 70, 32)), "no target 'sm_70'; its targets are sm_80"),
        (lambda: compile_scale(target=GPUTarget("hip", 90, 32)), "the backend must be 'cuda'"),
        (lambda: compile_scale(target=GPUTarget("hip", "gfx942", 32)), "must be 'hip', with warps of 64"),
        (lambda: compile_scale(target=GPUTarget("hip", "gfx90a", 64)), "no target 'gfx90a'"),
        (lambda: compile_scale(target="sm_90a"), "must be a GPUTarget"),
        (lambda: compile_scale(warps=4), "'warps'"),
        (lambda: ASTSource(scale.fn, SIGNATURE), "takes a function made by @jit"),
        (lambda: ASTSource(scale, SIGNATURE), "'SIZE' of 'scale' has no value"),
        (lambda: ASTSource(scale, {"x": "*fp32"}, {"SIZE": 8}), "'factor' of 'scale' has no type"),
        (lambda: ASTSource(scale, SIGNATURE | {"y": "i32"}, {"SIZE": 8}), "names 'y'"),
        (lambda: ASTSource(scale, SIGNATURE, {"SIZE": 8, (3,): 1}), r"no parameter \(3,\)"),
        (lambda: tw.compile(ASTSource(scale, SIGNATURE | {"x": "*fp33"}, {"SIZE": 8}), H100), "fp33"),
    ],
)
def test_a_bad_request_names_its_cause(make, message):
    with pytest.raises((TypeError, ValueError, tw.CompilationError), match=message):
        make()


def test_every_input_changes_the_key(compiles, monkeypatch, tmp_path):
    compile_scale()
    compile_scale(size=16)
    compile_scale(target=GPUTarget("cuda", 80, 32))
    for options in {"num_warps": 1}, {"num_stages": 1}, {"maxnreg": 64}, {"enable_fp_fusion": False}:
        compile_scale(**options)
    monkeypatch.setattr(_C, "build_id", "another")
    compile_scale()
    monkeypatch.setenv("TILEWRIGHT_LIBDEVICE", shutil.copy(toolkit.find_libdevice().path, str(tmp_path)))
    compile_scale()
    wrapper = write_ptxas(tmp_path, "13.0", f'exec "{toolkit.find_ptxas(required=True).path}" "$@"')
    monkeypatch.setenv("TILEWRIGHT_PTXAS", str(wrapper))
    compile_scale()
    assert len(compiles) == 10


def test_simulating_needs_no_ptxas(no_toolkit, simulator):
    x = np.ones(8, np.float32)
    assert "cubin" not in tw.jit(scale.fn)[(1,)](x, 2.0, 8).asm
    assert_array_equal(x, 2)


def test_a_missing_or_old_ptxas_is_an_error_with_a_way_out(no_toolkit, tmp_path, monkeypatch):
    with pytest.raises(PTXASError, match=r"cannot find the ptxas[\s\S]*pip install"):
        compile_scale()
    write_ptxas(tmp_path, "12.4")
    with pytest.raises(PTXASError, match="is from CUDA 12"):
        compile_scale()
    monkeypatch.setenv("TILEWRIGHT_PTXAS", str(tmp_path / "absent"))
    with pytest.raises(PTXASError, match="TILEWRIGHT_PTXAS .* no file .*absent"):
        compile_scale()


def test_what_ptxas_refuses_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_PTXAS", str(write_ptxas(tmp_path, "13.0", "echo a complaint >&2; exit 1")))
    with pytest.raises(PTXASError, match="a complaint"):
        compile_scale()


def test_a_serialised_wgmma_fails_a_test(tmp_path, monkeypatch):
    message = "Potential Performance Loss: wgmma.mma_async instructions are serialized due to some cause"
    real = toolkit.find_ptxas(required=True).path
    monkeypatch.setenv("TILEWRIGHT_PTXAS", str(write_ptxas(tmp_path, "13.0", f'echo {message} >&2; "{real}" "$@"')))
    with pytest.raises(pytest.fail.Exception, match="ptxas serialised a wgmma of 'scale'"):
        compile_scale()


def test_nvidias_wheels_are_found_past_an_old_toolkit(no_toolkit, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(write_ptxas(tmp_path / "old", "12.4").parents[1]))
    ptxas = write_ptxas(tmp_path / "nvidia/cu13", "13.0")
    libdevice = tmp_path / "nvidia/cu13/nvvm/libdevice/libdevice.10.bc"
    libdevice.parent.mkdir(parents=True)
    libdevice.touch()
    assert (toolkit.find_ptxas(required=True).path, toolkit.find_libdevice().path) == (str(ptxas), str(libdevice))
