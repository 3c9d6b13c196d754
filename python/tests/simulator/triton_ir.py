"""Prints Triton's LLVM IR for the benchmark's kernels. It runs in a process of its own, with no Tilewright in it.

Each line of standard input is a request in JSON, and gets one line back.
"""

import json
import sys

import triton
from triton.backends.compiler import GPUTarget

sys.path.insert(0, sys.argv[1])
import kernels

for line in sys.stdin:
    request = json.loads(line)
    attrs = {(number,): [["tt.divisibility", 16]] for number in request["aligned"]}
    source = triton.compiler.ASTSource(
        getattr(kernels, request["name"]), request["signature"], request["constants"], attrs
    )
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=request["options"])
    reply = {"llir": compiled.asm["llir"], "shared": compiled.metadata.shared, "warps": compiled.metadata.num_warps}
    reply["maps"] = compiled.metadata.tensordesc_meta or []
    print(json.dumps(reply), flush=True)
