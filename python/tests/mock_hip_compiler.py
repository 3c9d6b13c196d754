"""While `_C.compile` knows no AMD target, gives it an empty code object with the parameters of the kernel's recipe."""

import json
import subprocess

from tilewright import _C

TYPES = {"pointer": "ptr addrspace(1)", "i1": "i8", "f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}


def _compile(source, original=_C.compile, *, linker=None, device_libraries="", waves_per_eu=0, **keywords):
    if linker is None:
        return original(source, **keywords)
    target = keywords["target"]
    result = original(source, **keywords | {"target": "sm_80"})
    recipe = json.loads(result["recipe"]) | {"target": target}
    (variant,) = recipe["variants"]
    variant["threads"] *= 1 if target == "gfx1250" else 2
    types = ", ".join(TYPES.get(parameter["kind"], parameter["kind"]) for parameter in recipe["parameters"])
    limit = f'"amdgpu-flat-work-group-size"="1,{variant["threads"]}"'
    code = f"define amdgpu_kernel void @{variant['entry']}({types}) {limit} {{ ret void }}".encode()
    for command in (
        ["llc-22", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=obj"],
        [linker, "-shared", "/dev/stdin", "-o", "-"],
    ):
        code = subprocess.check_output(command, input=code)
    return result | {"recipe": json.dumps(recipe), "binary": code}


if not hasattr(_C.CompileOptions, "linker"):
    _C.compile = _compile
