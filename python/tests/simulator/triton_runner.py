"""Compiles kernels with Triton 3.6, and runs its IR in the simulator."""

import contextlib
import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_workloads import Blocks, aligned

from tilewright import simulator

ELEMENTS = {
    "float64": "fp64",
    "float32": "fp32",
    "float16": "fp16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "float8_e4m3fnuz": "fp8e4b8",
    "float8_e5m2fnuz": "fp8e5b16",
    "int32": "i32",
    "int8": "i8",
    "uint8": "u8",
}


@contextlib.contextmanager
def start_triton(folder, cache):
    """Gives a function that asks `triton_ir.py` for a kernel in `folder`."""
    if not any(found.version.startswith("3.6.") for found in importlib.metadata.distributions(name="triton")):
        pytest.skip("needs Triton 3.6")
    environment = {"PATH": os.environ["PATH"], "TRITON_CACHE_DIR": str(cache)}
    command = [sys.executable, "-I", "-B", Path(__file__).with_name("triton_ir.py"), folder]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as triton:

        def ask(**request):
            print(json.dumps(request), file=triton.stdin, flush=True)
            reply = json.loads(triton.stdout.readline())
            assert "error" not in reply, reply["error"]
            return reply

        yield ask


def expand_descriptors(arguments, maps):
    """Triton passes a descriptor as a tensor map, then its extents, then its strides in elements."""
    expanded, maps = {}, iter(maps)
    for name, value in arguments.items():
        if not isinstance(value, Blocks):
            expanded[name] = value
            continue
        array, about = value.array, next(maps)
        swizzle, is_padded = [0, 32, 64, 128][about["swizzle"]], bool(about["fp4_padded"])
        expanded[name] = simulator.TensorMap(array, about["block_size"], swizzle, padded_fp4=is_padded)
        expanded |= {f"{name}.shape[{i}]": np.int32(extent) for i, extent in enumerate(array.shape)}
        expanded |= {f"{name}.strides[{i}]": np.int64(step // array.itemsize) for i, step in enumerate(array.strides)}
    return expanded


def run_triton(ask, name, grid, arguments, constants, options, without=None, **request):
    """`arguments` has the kernel's first parameters in order, and `constants` the others. Gives the IR.

    The IR's lines that contain `without` are deleted.
    """
    signature, divisible, passed = {}, [], {}
    for number, (parameter, value) in enumerate(arguments.items()):
        if isinstance(value, np.ndarray):
            signature[parameter], passed[parameter] = "*" + ELEMENTS[value.dtype.name], value
            divisible.append(number)
        elif isinstance(value, Blocks):
            signature[parameter] = f"tensordesc<{ELEMENTS[value.array.dtype.name]}{value.shape}>"
            passed[parameter] = value
        elif isinstance(value, int):
            signature[parameter], passed[parameter] = "i32", np.int32(value)
            divisible += [number] * (value % 16 == 0)
        else:
            signature[parameter], passed[parameter] = "fp32", np.float32(value)
    signature |= dict.fromkeys(constants, "constexpr")
    ir = ask(name=name, signature=signature, constants=constants, aligned=divisible, options=options, **request)
    text = "\n".join(line for line in ir["llir"].splitlines() if not without or without not in line)
    passed = expand_descriptors(passed, ir["maps"]) | {"global scratch": None, "profile scratch": None}
    if isinstance(request.get("target"), str):
        settings = {"target": request["target"]}
    else:
        settings = {"copies_need_fences": False, "strict_tcgen05": False}
    simulator.run_llvm(text, name, grid, ir["lanes"] * ir["warps"], ir["shared"], passed, **settings)
    return text


@contextlib.contextmanager
def start_launcher(module, cache, **defaults):
    """Gives a function that runs a kernel of `module`, which is beside this file. Names in capitals are constants."""
    with start_triton(Path(__file__).parent, cache) as ask:

        def run(name, grid=(1,), without=None, **given):
            request = defaults | {key: given.pop(key) for key in ("target", "async_copies") if key in given}
            options = {key: given.pop(key) for key in list(given) if key.startswith(("num_", "matrix_instr_"))}
            constants = {key: given.pop(key) for key in list(given) if key.isupper() and key != "K"}
            return run_triton(ask, name, grid, given, constants, options, without, module=module, **request)

        yield run


def integers(rng, shape, dtype):
    """Their sums of products are exact in every accumulator."""
    return aligned(rng.integers(-3, 4, shape).astype(dtype))


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def blank(shape, dtype=np.float32):
    return aligned(np.full(shape, 77, dtype))
