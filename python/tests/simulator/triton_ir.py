"""Prints Triton's LLVM IR for kernels. It runs in a process of its own, with no Tilewright in it.

Each line of standard input is a request in JSON, and gets one line back.
"""

import importlib
import json
import os
import sys
import traceback

import triton
from triton.backends.compiler import GPUTarget
from triton.experimental.gluon._runtime import GluonASTSource


def stop_at_llvm(backend, stages, *_):
    """Assembly and machine code would take most of the time."""
    assembly, binary = list(stages)[-2:]
    stages[assembly] = lambda _, metadata: metadata.update(name="") or ""
    stages[binary] = lambda *_: b""


triton.knobs.runtime.add_stages_inspection_hook = stop_at_llvm
sys.path[:0] = sys.argv[1:]


def answer(request):
    kernel = getattr(importlib.import_module(request.get("module", "kernels")), request["name"])
    attrs = {(number,): [["tt.divisibility", 16]] for number in request["aligned"]}
    kind = GluonASTSource if kernel.is_gluon() else triton.compiler.ASTSource
    source = kind(kernel, request["signature"], request["constants"], attrs)
    name = request.get("target", 90)
    target = GPUTarget("hip" if isinstance(name, str) else "cuda", name, 64 if name in ("gfx942", "gfx950") else 32)
    os.environ["TRITON_HIP_USE_ASYNC_COPY"] = str(int(request.get("async_copies", False)))
    compiled = triton.compile(source, target=target, options=request["options"])
    reply = {"llir": compiled.asm["llir"], "shared": compiled.metadata.shared, "warps": compiled.metadata.num_warps}
    reply["lanes"] = target.warp_size
    reply["maps"] = getattr(compiled.metadata, "tensordesc_meta", None) or []
    return reply


for line in sys.stdin:
    try:
        print(json.dumps(answer(json.loads(line))), flush=True)
    except Exception:
        print(json.dumps({"error": traceback.format_exc()}), flush=True)
