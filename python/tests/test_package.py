"""The package as a whole: its module, `tile-opt` and the examples."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from features import has_tdm, has_tensor_memory, has_wgmma

import tilewright as tw
import tilewright.language as tl
from tilewright.runtime import driver

ROOT = Path(__file__).parents[2]


def symbols(which):
    return subprocess.check_output(["nm", "-DC", which, tw._C.__file__], text=True).splitlines()


def test_the_module_neither_needs_nor_offers_an_llvm():
    ours = re.compile(r"llvm|mlir|tilewright", re.IGNORECASE)
    assert [line for line in symbols("--undefined-only") if ours.search(line) or " cu" in line] == []
    assert [line for line in symbols("--defined-only") if re.search(r" (llvm::|mlir::|LLVM)\w+(::\w+)*\(", line)] == []


def test_the_version_is_the_projects():
    assert f'\nversion = "{tw.__version__}"' in (ROOT / "pyproject.toml").read_text()


def test_importing_starts_nothing(run_python):
    run_python("""
        import sys, tilewright
        assert "torch" not in sys.modules and "triton" not in sys.modules
        assert "libcuda" not in open("/proc/self/maps").read()
    """)


def tile_opt(text):
    command = [sys.executable, "-m", "tilewright.tools.tile_opt"]
    return subprocess.run(command, input=text, capture_output=True, text=True, cwd=Path(tw.__file__).parents[1])


@pytest.mark.parametrize("stage", ["tile", "tile_gpu"])
def test_tile_opt_reads_a_kernels_stages(stage):
    @tw.jit
    def fill(out):
        tl.store(out + tl.arange(0, 64), 3)

    result = tile_opt(fill.warmup(np.int32).asm[stage])
    assert result.returncode == 0 and "@fill" in result.stdout, result.stderr


def test_tile_opt_refuses_malformed_ir():
    result = tile_opt("module {")
    assert result.returncode == 1 and "error:" in result.stderr


@pytest.mark.parametrize(
    "name, simulated, on_a_gpu, needs",
    [
        ("demo", 3, 3, None),
        ("softmax", 3, 3, None),
        ("layer_norm", 3, 3, None),
        ("cross_entropy", 4, 4, None),
        ("matmul", 1, 3, "sm_90a"),
        ("convolution", 3, 4, "sm_90a"),
        ("attention", 2, 2, "sm_90a"),
        ("attention_backward", 6, 6, "sm_90a"),
        ("block_scaled_matmul", 4, 4, "sm_100a"),
        ("tdm_matmul", 2, 2, "gfx1250"),
    ],
)
def test_an_example(run_python, monkeypatch, name, simulated, on_a_gpu, needs):
    """An example that `needs` another target than this one runs in the simulator."""
    if needs and not {"sm_90a": has_wgmma, "sm_100a": has_tensor_memory, "gfx1250": has_tdm}[needs]():
        monkeypatch.setenv("TILEWRIGHT_SIMULATE", needs)
    script = f"import runpy; runpy.run_path({str(ROOT / 'examples' / f'{name}.py')!r}, run_name='__main__')"
    result = run_python(f"import sys; sys.path.insert(0, {str(ROOT / 'examples')!r}); {script}")
    assert len(re.findall(r"error \S+ +ok", result.stdout)) == (simulated if driver.active.is_simulated() else on_a_gpu)


def test_importing_loads_nothing_until_it_is_used(run_python):
    run_python("""
        import sys, tilewright
        assert not {"numpy", "tilewright._C"} & set(sys.modules) and set(tilewright.__all__) < set(dir(tilewright))
        assert tilewright.tools.tensor_descriptor and tilewright.backends.compiler
        assert all(getattr(tilewright, name) for name in tilewright.__all__) and not hasattr(tilewright, "nothing")
        assert "libcuda" not in open("/proc/self/maps").read()
    """)


@pytest.mark.parametrize("name", ["compiler", "export", "frontend", "gpu", "simulator", "testing", "runtime"])
def test_any_part_can_be_imported_first(run_python, name):
    assert run_python(f"import tilewright.{name}; print(tilewright.jit.__name__)").stdout == "jit\n"


def test_an_outside_project_adds_a_pass(tmp_path):
    if not (ROOT / "build/bin/tile-opt").exists():
        pytest.skip("needs the build tree")
    compiler = re.search("CMAKE_CXX_COMPILER:.*=(.*)", (ROOT / "build/CMakeCache.txt").read_text())[1]
    source, build, prefix = ROOT / "examples/outside_pass", tmp_path / "build", tmp_path / "prefix"
    for arguments in [
        ["--install", ROOT / "build", "--prefix", prefix],
        ["-S", source, "-B", build, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_COMPILER={compiler}"],
        ["--build", build],
    ]:
        subprocess.run(["cmake", *arguments], check=True)

    @tw.jit
    def move(x, out):
        tl.store(out, tl.load(x))

    text = move.warmup(np.float32, np.float32).asm["tile"]
    changed = subprocess.check_output([build / "my-opt", "--bypass-l1"], input=text, text=True)
    assert "ld.global.cg" in subprocess.check_output([prefix / "bin/tile-opt", "--emit=ptx"], input=changed, text=True)
