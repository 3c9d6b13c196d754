"""What every test shares. The same tests run on a GPU where there is one, and otherwise in the simulator."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from small_workloads import load_kernels

import tilewright
from tilewright.compiler import CompiledKernel
from tilewright.runtime import driver


class Device:
    """Moves NumPy arrays (of ml_dtypes' types too) to where kernels run, and back."""

    @property
    def is_simulated(self):
        return driver.active.is_simulated()

    def put(self, array):
        return tilewright.to_device(array)

    def get(self, buffer):
        return buffer.numpy()


@pytest.fixture
def dev():
    return Device()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def simulator(monkeypatch):
    """Runs the test's kernels in the simulator even where there is a GPU, so they take NumPy arrays."""
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", os.environ.get("TILEWRIGHT_SIMULATE") or "sm_90a")


@pytest.fixture(scope="session")
def benchmark_kernels(tmp_path_factory):
    return load_kernels(tmp_path_factory.mktemp("benchmark"))


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a new interpreter, with more environment variables (None removes one). It must succeed."""

    def run(source, **variables):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source))
        path = os.pathsep.join([str(Path(tilewright.__file__).parents[1]), str(Path(__file__).parent)])
        path += os.pathsep + os.environ["PYTHONPATH"] if os.environ.get("PYTHONPATH") else ""
        variables = os.environ | {"PYTHONPATH": path} | variables
        environment = {name: str(value) for name, value in variables.items() if value is not None}
        result = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    return run


MOCK_PREAMBLE = """
import numpy as np, pytest
import tilewright as tw, tilewright.language as tl
from tilewright.runtime import driver
import mock_cuda as mock
from mock_cuda import fill, last
"""


@pytest.fixture(scope="session")
def build_mock(tmp_path_factory):
    """Compiles a C file of this folder into a library with that name, and gives the folder that holds it."""

    def build(source, name, *flags):
        compiler = shutil.which("cc") or shutil.which("clang-22") or pytest.skip("needs a C compiler")
        folder = tmp_path_factory.mktemp("driver")
        flags += "-shared", "-fPIC", f"-Wl,-soname,{name}"
        subprocess.run([compiler, *flags, Path(__file__).with_name(source), "-o", folder / name], check=True)
        return folder

    return build


@pytest.fixture(scope="session")
def mock_folder(build_mock):
    return build_mock("mock_cuda.c", "libcuda.so.1")


@pytest.fixture
def run_on_mock(run_python, mock_folder):
    """Like `run_python`, with mock_cuda.c as the driver and the usual imports made."""
    path = os.pathsep.join(filter(None, [str(mock_folder), os.environ.get("LD_LIBRARY_PATH")]))
    defaults = {"LD_LIBRARY_PATH": path, "TILEWRIGHT_SIMULATE": None, "TILEWRIGHT_HIP_LIBRARY": mock_folder / "none"}
    return lambda source, **variables: run_python(MOCK_PREAMBLE + textwrap.dedent(source), **defaults | variables)


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """A cache of the run's own, and the verifier after every pass."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_VERIFY_EACH", "1")
        patch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def no_serialised_wgmma(monkeypatch):
    """Fails a test that compiles a kernel whose wgmma ptxas had to serialise: it is right, but much slower."""
    initialise = CompiledKernel.__init__

    def checked(kernel, *args, **kwargs):
        initialise(kernel, *args, **kwargs)
        if found := re.search(r".*wgmma.*serialized.*", kernel.assembler_log):
            pytest.fail(f"ptxas serialised a wgmma of '{kernel.name}': {found[0]}")

    monkeypatch.setattr(CompiledKernel, "__init__", checked)
