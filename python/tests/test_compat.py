"""Standing in for Triton: `compat.install` and `tilewright run`."""

import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tilewright as tw

PACKAGES = Path(tw.__file__).parents[1]

#: Passes only if `triton` is Tilewright.
CHECK = """
import importlib.metadata, importlib.util
assert importlib.util.find_spec("triton") and importlib.metadata.version("triton") == "3.6.0"
import triton.language as tl
import triton, tilewright
assert tl is tilewright.language is triton.language and triton.autotune is tilewright.autotune
"""


@pytest.fixture
def other_triton(tmp_path):
    """A folder in which another release of Triton is installed."""
    site = tmp_path / "site"
    for name, text in {
        "triton/__init__.py": "raise SystemExit('the installed Triton was imported')",
        "triton-3.1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: triton\nVersion: 3.1.0\n",
    }.items():
        (site / name).parent.mkdir(parents=True)
        (site / name).write_text(text)
    return site


@pytest.fixture
def command(tmp_path, other_triton):
    def run(*words):
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [other_triton, PACKAGES]))}
        line = [sys.executable, "-m", "tilewright", *words]
        return subprocess.run(line, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=120)

    return run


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


def test_install_reaches_child_processes(run_python, other_triton):
    run_python(
        f"""
        import multiprocessing, subprocess, sys

        def check():
            exec({CHECK!r})

        if __name__ == "__main__":
            sys.path.insert(0, {str(PACKAGES)!r})
            import tilewright

            tilewright.compat.install()
            check()
            # Without `site`, only the stand-in can say where Tilewright is.
            libraries = [entry for entry in sys.path if entry.endswith("-packages")]
            code = f"import sys; sys.path += {{libraries}}" + {CHECK!r}
            subprocess.run([sys.executable, "-S", "-c", code], check=True)
            for method in "spawn", "forkserver":
                with multiprocessing.get_context(method).Pool(1) as pool:
                    pool.apply(check)
        """,
        PYTHONPATH=other_triton,
    )


@pytest.mark.parametrize("form", [["my program.py"], ["-m", "program"]])
def test_run_is_python_with_triton_replaced(command, tmp_path, form):
    ending = f"""
        import subprocess, sys
        subprocess.run([sys.executable, "-c", {CHECK!r}], check=True)
        print(__name__, sys.argv[1:])
        sys.exit(7)
    """
    for name in "my program.py", "program.py":
        (tmp_path / name).write_text(CHECK + textwrap.dedent(ending))
    result = command("run", *form, "--help", "a b", "-m")
    assert (result.returncode, result.stdout) == (7, "__main__ ['--help', 'a b', '-m']\n"), result.stderr


def test_run_adds_no_frame_to_a_traceback(command):
    result = command("run", "-c", "import triton; 1 / 0")
    assert result.returncode == 1 and result.stderr.count('File "') == 1


@pytest.mark.parametrize("words", [[], ["walk"], ["run"], ["run", "-m"], ["run", "-I", "script.py"]])
def test_a_wrong_command_shows_the_usage(command, words):
    result = command(*words)
    assert result.returncode == 2 and result.stderr.startswith("usage: tilewright")


def test_help_and_version(command):
    assert "-m MODULE" in command("run", "--help").stdout
    assert command("--version").stdout == f"tilewright {tw.__version__}\n"


def test_the_names_that_libraries_look_for(run_python):
    run_python("""
        import importlib, importlib.util, inspect
        import tilewright
        tilewright.compat.install()
        import triton
        from triton import *

        for module, names in {
            "": "Config JITFunction knobs TritonError testing",
            ".compiler": "CompiledKernel",
            ".compiler.compiler": "ASTSource make_backend",
            ".compiler.errors": "CompilationError",
            ".backends.compiler": "GPUTarget",
            ".runtime.jit": "JITFunction KernelInterface ConstexprFunction",
            ".runtime.cache": "triton_key FileCacheManager get_cache_manager",
            ".runtime.autotuner": "Autotuner Heuristics Config autotune OutOfResources PTXASError",
            ".runtime.driver": "driver",
            ".runtime.interpreter": "InterpretedFunction",
        }.items():
            for name in names.split():
                getattr(importlib.import_module("triton" + module), name)
        assert not hasattr(triton.backends.compiler, "AttrsDescriptor")
        assert not importlib.util.find_spec("triton.tools.experimental_descriptor")
        assert "cache_results" in inspect.signature(autotune).parameters

        active = triton.runtime.driver.active
        assert isinstance(active, triton.backends.backends["nvidia"].driver) and active.is_active()
        backend = triton.compiler.make_backend(active.get_current_target())
        assert backend.parse_options({"num_warps": 8, "BLOCK": 1}).num_warps == 8
        assert backend.hash() != triton.compiler.make_backend(triton.backends.compiler.GPUTarget("cuda", 86)).hash()
    """)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_pytorchs_compiler_can_be_imported(run_python):
    run_python(
        """
        import tilewright
        tilewright.compat.install()
        import torch, torch._dynamo, torch._inductor.compile_fx
        from torch._inductor.runtime import triton_compat, triton_helpers, triton_heuristics

        assert triton_compat.JITFunction is tilewright.JITFunction

        @torch.compile
        def double(x):
            return x * 2

        assert double(torch.ones(2)).tolist() == [2, 2]
        """,
        TORCHDYNAMO_DISABLE=1,
    )


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
def test_without_install_both_compilers_work(run_python):
    run_python("""
        import triton, triton.backends.compiler, triton.language
        import tilewright, tilewright.language

        @triton.jit
        def theirs(out):
            triton.language.store(out, 1)

        @tilewright.jit
        def ours(out):
            tilewright.language.store(out, 1)

        for package, kernel in (triton, theirs), (tilewright, ours):
            source = package.compiler.ASTSource(kernel, {"out": "*i32"})
            compiled = package.compile(source, target=package.backends.compiler.GPUTarget("cuda", 90, 32))
            assert "st.global" in compiled.asm["ptx"]
        assert not isinstance(theirs, tilewright.JITFunction)
    """)
