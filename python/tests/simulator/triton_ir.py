"""Prints Triton's LLVM IR for kernels. It runs in a process of its own, with no Tilewright in it.

Each line of standard input is a request in JSON, and gets one line back.
"""

import importlib
import json
import sys
import traceback

import triton
from triton.backends.compiler import GPUTarget
from triton.experimental.gluon._runtime import GluonASTSource


def stop_at_llvm(backend, stages, *_):
    """PTX and machine code would take most of the time."""
    stages["ptx"] = lambda _, metadata: metadata.update(name="") or ""
    stages["cubin"] = lambda *_: b""


triton.knobs.runtime.add_stages_inspection_hook = stop_at_llvm
sys.path[:0] = sys.argv[1:]


def answer(request):
    kernel = getattr(importlib.import_module(request.get("module", "kernels")), request["name"])
    attrs = {(number,): [["tt.divisibility", 16]] for number in request["aligned"]}
    kind = GluonASTSource if kernel.is_gluon() else triton.compiler.ASTSource
    source = kind(kernel, request["signature"], request["constants"], attrs)
    target = GPUTarget("cuda", request.get("target", 90), 32)
    compiled = triton.compile(source, target=target, options=request["options"])
    reply = {"llir": compiled.asm["llir"], "shared": compiled.metadata.shared, "warps": compiled.metadata.num_warps}
    reply["maps"] = compiled.metadata.tensordesc_meta or []
    return reply


for line in sys.stdin:
    try:
        print(json.dumps(answer(json.loads(line))), flush=True)
    except Exception:
        print(json.dumps({"error": traceback.format_exc()}), flush=True)
