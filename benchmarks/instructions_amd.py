"""Counts the instructions of the main loops of the benchmark's matmul and attention for AMD's GPUs. It needs no GPU.

    python benchmarks/instructions_amd.py [--target gfx950] [NAME ...]

A main loop is an innermost one with a matrix instruction. A count is for one wave and one tile's step along K, and says
nothing of time. Both compilers get the benchmark's tiles with two stages, which is Triton's default for these GPUs.
"""

import argparse
import json
import re
import subprocess
import sys
from typing import Any, NamedTuple

import configs
from instructions import main_loops

LANES = 64
GOAL = 1.1


class Case(NamedTuple):
    kernel: str
    signature: dict[str, str]
    constants: dict[str, Any]
    warps: int
    #: The multiplications of one step.
    products: int


def cases() -> dict[str, Case]:
    found = {}
    signature = dict.fromkeys(("a", "b", "out"), "*bf16") | dict.fromkeys("MNK", "i32")
    for config in configs.LARGE_TILES:
        m, n, k = (config[name] for name in ("BM", "BN", "BK"))
        tile = {"BM": m, "BN": n, "BK": k}
        found[f"matmul-{m}x{n}x{k}"] = Case("matmul", signature, tile, config["num_warps"], m * n * k)
    signature = dict.fromkeys(("q", "k", "v", "out"), "*bf16") | {"S": "i32", "scale": "fp32"}
    for config in configs.ATTENTION:
        for d in 128, 64:
            m, n = config["BM"], config["BN"]
            tile = {"D": d, "CAUSAL": False, "BM": m, "BN": n}
            found[f"attention-{m}x{n}-d{d}"] = Case("attention", signature, tile, config["num_warps"], 2 * m * n * d)
    return found


def count(assembly: str, case: Case) -> float:
    total = products = 0
    for loop in main_loops(assembly.splitlines(), r"\.LBB\d+_\d+", ["v_mfma"]):
        total += sum(bool(re.match(r"\s+[a-z]", line)) for line in loop)
        shapes = re.findall(r"v_mfma\w*?_(\d+)x(\d+)x(\d+)", "\n".join(loop))
        products += sum(int(m) * int(n) * int(k) for m, n, k in shapes)
    # A loop may have been unrolled. Waves that repeat each other's products only make its trips look longer.
    return total / max(products * case.warps // case.products, 1)


def measure(case: Case, target: str) -> tuple[float, int] | None:
    """The instructions and the spilled registers, with whichever compiler `import triton` gives. None if that fails."""
    import kernels
    import triton
    from triton.backends.compiler import GPUTarget

    # What a launch finds for aligned arrays of under 2 GiB. Triton needs the second fact for buffer loads.
    facts = {
        (index,): [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * type.startswith("*")
        for index, type in enumerate(case.signature.values())
        if type != "fp32"
    }
    signature = case.signature | dict.fromkeys(case.constants, "constexpr")
    source = triton.compiler.ASTSource(getattr(kernels, case.kernel), signature, case.constants, facts)
    try:
        compiled = triton.compile(source, GPUTarget("hip", target, LANES), {"num_warps": case.warps, "num_stages": 2})
    except Exception as error:
        print(f"{case.kernel}: {str(error)[:200]}", file=sys.stderr)
        return None
    assembly = compiled.asm["amdgcn"]
    return count(assembly, case), int(re.findall(r"\.vgpr_spill_count: +(\d+)", assembly)[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--target", choices=("gfx942", "gfx950"), default="gfx942")
    parser.add_argument("--only", choices=("tilewright", "triton"), help="print one compiler's counts as JSON")
    arguments = parser.parse_args()
    known = cases()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"there is no {unknown[0]}; there are {', '.join(known)}")
    names = arguments.names or list(known)
    if arguments.only:
        if arguments.only == "tilewright":
            import tilewright.compat

            tilewright.compat.install()
        print(json.dumps([measure(known[name], arguments.target) for name in names]))
        return 0

    command = [sys.executable, __file__, f"--target={arguments.target}", *names, "--only"]
    ours, theirs = (
        json.loads(subprocess.check_output([*command, x]).splitlines()[-1]) for x in ("tilewright", "triton")
    )
    print(f"{'':26}{'Tilewright':>10}{'spills':>8}{'Triton':>10}{'spills':>8}{'ratio':>7}")
    is_met = True
    for name, own, other in zip(names, ours, theirs, strict=True):
        cells = "".join(
            f"{result[0]:10.0f}{result[1]:8}" if result else f"{'fails':>10}{'':8}" for result in (own, other)
        )
        print(f"{name:26}{cells}" + (f"{own[0] / other[0]:7.2f}" if own and other else ""))
        is_met &= bool(own) and not own[1] and (not other or own[0] <= GOAL * other[0])
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
