"""What the host knows of AMD's targets, and what it hands to the C++ compiler for them."""

import os
import re

import numpy as np
import pytest

import tilewright as tw
import tilewright.language as tl
from tilewright import _C
from tilewright.backends import backends
from tilewright.backends.compiler import GPUTarget
from tilewright.compiler import ASTSource, make_backend, rocm
from tilewright.errors import LinkerError
from tilewright.runtime import driver

MI300, MI350, MI450 = GPUTarget("hip", "gfx942", 64), GPUTarget("hip", "gfx950", 64), GPUTarget("hip", "gfx1250", 32)
H100 = GPUTarget("cuda", 90, 32)


@tw.jit
def square(x):
    at = x + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(at, tl.dot(tl.load(at), tl.load(at)))


def build(target=MI300, kernel=square, **options):
    return tw.compile(ASTSource(kernel, {"x": "*fp32"}), target, options)


@pytest.fixture
def given(monkeypatch, tmp_path):
    """The keywords and source of each run of the C++ compiler, which a recorder replaces."""
    runs, original = [], _C.compile

    def record(source, **keywords):
        runs.append(keywords | {"source": source})
        return original("func.func @k() { return }", target="sm_80") | {"binary": b"binary"}

    monkeypatch.setattr(_C, "compile", record)
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return runs


@pytest.fixture
def no_rocm(monkeypatch, tmp_path):
    for name in "ROCM_PATH", "TILEWRIGHT_LLD", "TILEWRIGHT_DEVICE_LIBRARIES":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(rocm, "_SYSTEM_ROCM", tmp_path / "opt")
    monkeypatch.setattr(rocm, "_SYSTEM_LIBRARIES", tmp_path / "usr")


def write_linker(folder, release):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "ld.lld"
    path.write_text(f'#!/bin/sh\necho "AMD LLD {release}.0.0"\n')
    path.chmod(0o755)
    return str(path)


def write_libraries(folder):
    folder.mkdir(parents=True)
    for name in "ocml.bc", "ockl.bc":
        (folder / name).write_text(name)
    return str(folder)


@pytest.mark.parametrize("target, lds, capability", [(MI300, 64, (9, 4)), (MI350, 160, (9, 5)), (MI450, 320, (12, 5))])
def test_the_simulator_presents_each_target(monkeypatch, target, lds, capability):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target.arch)
    assert driver.active.get_current_target() == tl.target_info.current_target() == target
    assert driver.active.get_device_capability() == capability
    properties = driver.active.utils.get_device_properties(0)
    assert (properties["arch"], properties["warpSize"]) == (target.arch, target.warp_size)
    assert properties["max_shared_mem"] == lds * 1024
    assert isinstance(driver.active, backends["amd"].driver) and make_backend(target).binary_ext == "hsaco"


@tw.jit
def tells_its_target(x, WANTED: tl.constexpr):
    info: tl.constexpr = tl.target_info
    kinds: tl.constexpr = info.is_cuda(), info.is_hip(), info.is_hip_cdna3(), info.is_hip_cdna4(), info.is_hip_gfx1250()
    tl.static_assert((*kinds, info.cuda_capability_geq(8), tl.extra.cuda.num_threads()) == WANTED)


@pytest.mark.parametrize("current", ["sm_80", "gfx950"])
def test_a_kernel_sees_the_target_of_its_compile(given, monkeypatch, current):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", current)
    for target, wanted in {
        H100: (1, 0, 0, 0, 0, 1, 128),
        MI300: (0, 1, 1, 0, 0, 0, 256),
        MI350: (0, 1, 0, 1, 0, 0, 256),
        MI450: (0, 1, 0, 0, 1, 0, 128),
    }.items():
        tw.compile(ASTSource(tells_its_target, {"x": "*fp32"}, {"WANTED": wanted}), target)
    assert len(given) == 4 and tl.target_info.is_hip() == (current == "gfx950")


def test_options_and_tools_reach_the_compiler(given):
    hints = {"matrix_instr_nonkdim": 16, "kpack": 2, "schedule_hint": "attention", "allow_flush_denorm": True}
    kernel = build(waves_per_eu=2, num_ctas=4, launch_pdl=True, ptx_options="-O1", **hints)
    wanted = {"target": "gfx942", "waves_per_eu": 2, "num_ctas": 1, "dependent": False, "ptxas": "", "libdevice": ""}
    assert wanted.items() <= given[0].items() and given[0]["ptxas_arguments"] == []
    assert "ld.lld" in given[0]["linker"] and os.path.isfile(given[0]["device_libraries"] + "/ocml.bc")
    assert (kernel.asm["hsaco"], kernel.metadata.waves_per_eu, kernel.metadata.warp_size) == (b"binary", 2, 64)
    assert "cubin" in build(H100, waves_per_eu=2, **hints).asm and "linker" not in given[1]
    with pytest.raises(ValueError, match="waves_per_eu must be at least 0"):
        build(waves_per_eu=-1)


def test_the_thread_limit_counts_whole_waves(given):
    build(MI450, num_warps=32)
    with pytest.raises(tw.OutOfResources, match="needs 2048, but the limit is 1024"):
        build(num_warps=32)


def test_a_dot_is_exact_unless_the_user_says_otherwise(given, monkeypatch):
    build(H100, default_dot_input_precision="ieee")
    build(H100)
    build()
    build(default_dot_input_precision="tf32")
    monkeypatch.setenv("TRITON_F32_DEFAULT", "tf32")
    build()
    ieee, tf32, *others = (run["source"] for run in given)
    assert ieee != tf32 and others == [ieee, tf32, tf32]


def test_the_key_covers_both_tools(given, no_rocm, monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_LLD", write_linker(tmp_path, 19))
    monkeypatch.setenv("TILEWRIGHT_DEVICE_LIBRARIES", write_libraries(tmp_path / "bitcode"))
    keys = {build().hash, build().hash, build(waves_per_eu=1).hash}
    for changed in "ld.lld", "bitcode/ocml.bc", "bitcode/ockl.bc":
        with open(tmp_path / changed, "a") as file:
            file.write("\n")
        keys.add(build().hash)
    assert len(keys) == len(given) == 5


def test_tools_are_found_in_order(no_rocm, monkeypatch, tmp_path):
    assert rocm.find_linker(required=False).path == rocm.find_device_libraries().path == ""
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "mine"))
    for folder in "usr/llvm-22/bin", "", "opt/llvm/bin", "mine/lib/llvm/bin":
        assert write_linker(tmp_path / folder, 22) == rocm.find_linker(required=True).path
    for folder in "usr/x86_64-linux-gnu", "usr/llvm-17/lib/clang/17", "opt", "mine/lib":
        assert write_libraries(tmp_path / folder / "amdgcn/bitcode") == rocm.find_device_libraries().path


def test_only_a_binary_needs_the_linker(given, no_rocm, monkeypatch, tmp_path):
    write_linker(tmp_path, 14)
    with pytest.raises(LinkerError, match=r"cannot find the ld.lld .* is from LLVM 14\)\nhelp: set TILEWRIGHT_LLD"):
        build()
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "gfx950")
    square.warmup(np.float32)
    assert (given[0]["target"], given[0]["linker"], given[0]["device_libraries"]) == ("gfx950", "", "")


@pytest.mark.parametrize("variable", ["TILEWRIGHT_LLD", "TILEWRIGHT_DEVICE_LIBRARIES"])
def test_a_variable_that_names_nothing_is_an_error(monkeypatch, tmp_path, variable):
    monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises((LinkerError, FileNotFoundError), match=f"{variable} must name .*{re.escape(str(tmp_path))}"):
        build()


def test_a_missing_device_library_gets_a_way_out(no_rocm, monkeypatch, tmp_path):
    write_linker(tmp_path, 22)
    error = {"text": "this needs ROCm's device library", "stack": [], "notes": []}
    monkeypatch.setattr(_C, "compile", lambda *args, **keywords: {"error": error, "stages": {}})
    with pytest.raises(tw.CompilationError, match="help: set TILEWRIGHT_DEVICE_LIBRARIES"):
        build()
