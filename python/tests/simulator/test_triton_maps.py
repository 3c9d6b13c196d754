"""The model of maps that a kernel builds runs Triton 3.6's own sequence for them, which works on an H100."""

import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal
from small_workloads import aligned

from tilewright import simulator

SOURCE = """
import triton
import triton.language as tl

@triton.jit
def shift(x, out, rows, columns):
    start = tl.program_id(0) * rows * 128
    source = tl.make_tensor_descriptor(x + start, [rows, columns], [128, 1], [32, 64])
    target = tl.make_tensor_descriptor(out + start, [rows, 128], [128, 1], [32, 64])
    target.store([0, 64], source.load([3, 16]) + 1)
"""


@pytest.mark.parametrize("name, dtype", [("bf16", bfloat16), ("fp32", np.float32), ("u8", np.uint8)])
def test_tritons_built_maps(tmp_path, rng, name, dtype):
    if not any(found.version.startswith("3.6.") for found in importlib.metadata.distributions(name="triton")):
        pytest.skip("needs Triton 3.6")
    (tmp_path / "kernels.py").write_text(SOURCE)
    signature = {"x": f"*{name}", "out": f"*{name}", "rows": "i32", "columns": "i32"}
    request = {"name": "shift", "signature": signature, "constants": {}, "aligned": [0, 1], "options": {}}
    reply = subprocess.run(
        [sys.executable, "-I", "-B", Path(__file__).with_name("triton_ir.py"), tmp_path],
        env={"PATH": os.environ["PATH"], "TRITON_CACHE_DIR": str(tmp_path / "cache")},
        input=json.dumps(request),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    ir = json.loads(reply.stdout)
    assert "tensormap.replace" in ir["llir"]

    x, out = aligned(rng.integers(1, 99, (3, 20, 128)).astype(dtype)), aligned(np.zeros((3, 20, 128), dtype))
    arguments = [x, out, np.int32(20), np.int32(70), aligned(np.zeros(3 * 256, np.uint8)), None]
    simulator.run_llvm(ir["llir"], "shift", (3,), 32 * ir["warps"], ir["shared"], arguments)
    expected = np.pad(np.pad(x[:, 3:, 16:70].astype(int), [(0, 0), (0, 3), (0, 10)]) + 1, [(0, 0), (0, 0), (64, 0)])
    assert_array_equal(out.astype(int), expected)
