"""`tilewright doctor`, reproducers, and the lines that reach NVIDIA's tools."""

import importlib.util
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import test_compile
from test_compile import H100, compile_scale, scale, write_ptxas

from tilewright.backends.compiler import GPUTarget
from tilewright.errors import PTXASError

cache = test_compile.cache

DOCTOR = """
import sys
from tilewright.__main__ import main
sys.argv[1:] = ["doctor"]
with pytest.raises(SystemExit) as stop:
    main()
print(stop.value)
"""


def test_the_doctor_lists_gpus_and_tools(run_on_mock, mock_folder):
    text = run_on_mock(DOCTOR).stdout
    assert re.search("GPU 0 +Mock GPU 0, sm_90a, 132 processors\nGPU 1 +Mock GPU 1, sm_86", text)
    assert re.search(f"driver +{re.escape(str(mock_folder))}/libcuda.so.1\nptxas +/.*ptxas\nlibdevice +/", text)
    assert text.endswith("on GPU 0\n0\n")


@pytest.mark.parametrize("has_gpu", [False, True])
def test_the_doctor_says_how_to_get_what_is_missing(run_on_mock, tmp_path, has_gpu):
    hidden = "from tilewright.compiler import toolkit\ntoolkit._roots = list\n"
    variables = dict.fromkeys(["TILEWRIGHT_PTXAS", "TILEWRIGHT_LIBDEVICE"]) | {"TILEWRIGHT_LLD": tmp_path / "gone"}
    text = run_on_mock(hidden + DOCTOR, MOCK_NO_DEVICE=None if has_gpu else 1, **variables).stdout
    assert text.count("pip install 'tilewright[cuda]'") == 2 and "TILEWRIGHT_LLD must name" in text
    assert text.endswith("on GPU 0\n1\n" if has_gpu else "in the simulator, as sm_90a\n0\n")


def tile_opt(words):
    return subprocess.run([sys.executable, "-m", "tilewright.tools.tile_opt", *words], capture_output=True, text=True)


def test_an_internal_error_leaves_a_reproducer(cache, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TILEWRIGHT_PTXAS", str(write_ptxas(tmp_path, "13.0", "echo 'Unknown symbol'; exit 1")))
    with pytest.raises(PTXASError) as raised:
        compile_scale(num_warps=2, disable="roles,overlap")
    words = shlex.split(str(raised.value).partition("to replay it, run: tile-opt ")[2])
    replay = tile_opt(words)
    assert Path(words[0]).parent == tmp_path and replay.returncode == 1 and "Unknown symbol" in replay.stderr

    with pytest.raises(PTXASError) as raised:
        compile_scale(ptx_options="--no-such-option")
    assert "replay" not in str(raised.value) and len(list(tmp_path.glob("*.mlir"))) == 1


@pytest.mark.parametrize("target, binary", [(H100, "cubin"), (GPUTarget("hip", "gfx942", 64), "hsaco")])
def test_any_compile_can_be_replayed(cache, monkeypatch, tmp_path, target, binary):
    monkeypatch.setenv("TILEWRIGHT_REPRODUCER", str(file := tmp_path / "a kernel.mlir"))
    kernel = compile_scale(target=target, num_warps=2, enable_fp_fusion=False, launch_pdl=True, ptx_options="-O1 -w")
    words = shlex.split(file.read_text().partition("\n")[0].removeprefix("// tile-opt FILE"))
    words[words.index(os.devnull)] = tmp_path / "binary"
    assert tile_opt([file, *words]).returncode == 0
    # A cubin names the folder that it was made in.
    stage = "ptx" if binary == "cubin" else "amdgcn"
    assert (tmp_path / "binary").read_bytes()[:4] == b"\x7fELF"
    assert tile_opt([file, f"--emit={stage}", *words[3:]]).stdout == kernel.asm[stage]


def test_a_cubin_has_the_kernels_lines(tmp_path):
    triton = importlib.util.find_spec("triton") or pytest.skip("needs nvdisasm, from Triton's wheel")
    (tmp_path / "cubin").write_bytes(compile_scale().asm["cubin"])
    listing = subprocess.check_output(
        [Path(triton.origin).parent / "backends/nvidia/bin/nvdisasm", "-g", tmp_path / "cubin"], text=True
    )
    file, line = re.findall(r'File "(.*)", line (\d+)', listing.partition("STG")[0])[-1]
    assert file == scale.file and "tl.store" in Path(file).read_text().splitlines()[int(line) - 1]
