"""The simulator runs Triton 3.6's own IR, which works on an H100, so it is not just our compiler's mirror."""

import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_workloads import BENCHMARKS, WORKLOADS, Blocks

from tilewright import simulator

ELEMENTS = {"float32": "fp32", "bfloat16": "bf16", "float8_e4m3fn": "fp8e4nv", "int32": "i32"}


@pytest.fixture(scope="module")
def compile_with_triton(tmp_path_factory):
    if not any(found.version.startswith("3.6.") for found in importlib.metadata.distributions(name="triton")):
        pytest.skip("needs Triton 3.6")
    environment = {"PATH": os.environ["PATH"], "TRITON_CACHE_DIR": str(tmp_path_factory.mktemp("triton"))}
    command = [sys.executable, "-I", "-B", Path(__file__).with_name("triton_ir.py"), BENCHMARKS]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as triton:

        def ask(**request):
            print(json.dumps(request), file=triton.stdin, flush=True)
            return json.loads(triton.stdout.readline())

        yield ask


def expand_descriptors(arguments, maps):
    """Triton passes a descriptor as a tensor map, then its extents, then its strides in elements."""
    expanded, maps = {}, iter(maps)
    for name, value in arguments.items():
        if not isinstance(value, Blocks):
            expanded[name] = value
            continue
        array, about = value.array, next(maps)
        expanded[name] = simulator.TensorMap(array, about["block_size"], [0, 32, 64, 128][about["swizzle"]])
        expanded |= {f"{name}.shape[{i}]": np.int32(extent) for i, extent in enumerate(array.shape)}
        expanded |= {f"{name}.strides[{i}]": np.int64(step // array.itemsize) for i, step in enumerate(array.strides)}
    return expanded


@pytest.mark.parametrize("name", WORKLOADS)
def test_tritons_ir_matches_numpy(benchmark_kernels, compile_with_triton, name):
    def launch(kernel, grid, *arguments, **config):
        options = {key: config.pop(key) for key in ("num_warps", "num_stages") if key in config}
        parameters = getattr(benchmark_kernels, kernel).params
        given = dict(zip([parameter.name for parameter in parameters], arguments, strict=False)) | config
        signature, constants, aligned, passed = {}, {}, [], {}
        for parameter in parameters:
            value = given[parameter.name]
            if parameter.is_constexpr:
                signature[parameter.name], constants[parameter.name] = "constexpr", value
            elif isinstance(value, np.ndarray):
                signature[parameter.name], passed[parameter.name] = "*" + ELEMENTS[value.dtype.name], value
                aligned.append(parameter.num)
            elif isinstance(value, Blocks):
                signature[parameter.name] = f"tensordesc<{ELEMENTS[value.array.dtype.name]}{value.shape}>"
                passed[parameter.name] = value
            elif isinstance(value, int):
                signature[parameter.name], passed[parameter.name] = "i32", np.int32(value)
                aligned += [parameter.num] * (value % 16 == 0)
            else:
                signature[parameter.name], passed[parameter.name] = "fp32", np.float32(value)
        ir = compile_with_triton(
            name=kernel, signature=signature, constants=constants, aligned=aligned, options=options
        )
        passed = expand_descriptors(passed, ir["maps"])
        scratch = {"global scratch": None, "profile scratch": None}
        simulator.run_llvm(
            ir["llir"], kernel, grid, 32 * ir["warps"], ir["shared"], passed | scratch, copies_need_fences=False
        )

    workload, configs = WORKLOADS[name]
    workload(launch, configs[0])
