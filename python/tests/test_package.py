"""The package as a whole: its module, its command, its demo, and standing in for Triton."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
import tilewright.language as tl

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


def test_the_demo(run_python):
    result = run_python(f"import runpy; runpy.run_path({str(ROOT / 'examples/demo.py')!r}, run_name='__main__')")
    assert re.findall(r"(?m)^(\w+) .* error .* ok", result.stdout) == ["matmul", "softmax", "attention"]


def test_install_makes_triton_name_tilewright(run_python, tmp_path):
    # The script's folder leads the path, so this stands for an installed Triton.
    (tmp_path / "triton").mkdir()
    for name in "__init__", "only_in_triton":
        (tmp_path / "triton" / f"{name}.py").write_text("raise SystemExit('the installed Triton was imported')")
    run_python("""
        import importlib, importlib.util
        import numpy as np, pytest
        import tilewright

        tilewright.compat.install()
        tilewright.compat.install()
        import triton
        import triton.language as tl
        import triton.tools.tile_opt
        from triton.runtime.driver import driver
        from triton.runtime.jit import JITFunction
        from triton.tools.tensor_descriptor import TensorDescriptor

        assert triton.__version__ == "3.6.0" != tilewright.__version__ and "jit" in dir(triton)
        assert tl is tilewright.language and triton.runtime.driver is driver
        assert triton.tools.tile_opt.__name__ == "tilewright.tools.tile_opt"
        assert importlib.util.find_spec("triton") and not importlib.util.find_spec("triton.only_in_triton")
        for name in "triton.only_in_triton", "triton.language.absent":
            with pytest.raises(ModuleNotFoundError) as raised:
                importlib.import_module(name)
            assert raised.value.name == name

        @triton.jit
        def fill(out):
            tl.store(out + tl.arange(0, triton.next_power_of_2(3)), triton.cdiv(7, 2))

        out = tilewright.to_device(np.zeros(4, np.int32))
        fill[(1,)](out)
        assert isinstance(fill, JITFunction) and out.numpy().tolist() == [4] * 4
    """)
