"""Counts the SASS instructions of matmuls' main loops, under Tilewright and under Triton. It needs no GPU.

    python benchmarks/instructions.py [--target 100] [NAME ...]

A main loop is an innermost one that starts a matrix instruction or a load. The counts are for one tile's step along K,
summed over the loops of all warp roles. They leave out the spinning on an mbarrier, and say nothing of time.
NVDISASM names the disassembler, which is otherwise Triton's.
"""

import argparse
import importlib.metadata
import json
import os
import re
import subprocess
import sys
import tempfile
from typing import Any

#: What a main loop is known by, in SASS and in PTX.
MARKS = {
    r"UTC\w*MMA": r"tcgen05\.mma",
    r"\b[HQOI]MMA": r"\bmma\.sync",
    "UTMALDG": r"cp\.async\.bulk\.tensor\S*\.global\S*mbarrier",
    "LDGSTS": r"cp\.async\.c[ag]",
}
FORMATS = {"mxfp8": ("e4m3",) * 2, "mxfp4": ("e2m1",) * 2, "nvfp4": ("e2m1",) * 2, "mixed": ("e4m3", "e2m1")}

Case = tuple[str, dict[str, str], dict[str, Any], dict[str, int]]


def cases(rows: int, columns: int, warps: int) -> dict[str, Case]:
    """By name: the kernel, its signature, its constants and its options."""
    found: dict[str, Case] = {}
    options, result = {"num_warps": warps, "num_stages": 3}, f"tensordesc<fp16[{rows},{columns}]>"
    for element, depth in (("fp16", 64), ("fp8e4nv", 128)):
        signature = {"a": f"*{element}", "b": f"*{element}", "c": "*fp16"} | dict.fromkeys("MNK", "i32")
        found[f"{element}-pointers"] = "by_pointers", signature, {"BM": rows, "BN": columns, "BK": depth}, options
        signature = {x: f"tensordesc<{element}[{n},{depth}]>" for x, n in (("a", rows), ("b", columns))}
        signature |= {"c": result, "K": "i32"}
        for name, specialize in (("descriptors", False), ("specialized", True)):
            found[f"{element}-{name}"] = "by_descriptors", signature, {"SPECIALIZE": specialize}, options
    for kind, formats in FORMATS.items():
        depth = 128 if "e4m3" in formats else 256
        scale, block = ("fp8e4nv", 16) if kind == "nvfp4" else ("u8", 32)
        described, pointed = {}, {}
        for x, extent, format in zip("ab", (rows, columns), formats, strict=True):
            element, width = ("u8", depth // 2) if format == "e2m1" else ("fp8e4nv", depth)
            described[x], pointed[x] = f"tensordesc<{element}[{extent},{width}]>", f"*{element}"
        for x, extent in (("a_scales", rows), ("b_scales", columns)):
            described[x] = f"tensordesc<{scale}[1,{extent // 128},{depth // block // 4},2,256]>"
            pointed[x] = f"*{scale}"
        constants: dict[str, Any] = dict(zip("AB", formats, strict=True))
        described |= {"c": result, "steps": "i32"}
        found[f"{kind}-descriptors"] = "scaled_by_descriptors", described, constants, options
        pointed |= {"c": "*fp16", "N": "i32", "K": "i32", "pitch": "i32"}
        sizes = {"BM": rows, "BN": columns, "BK": depth, "BLOCK": block}
        found[f"{kind}-pointers"] = "scaled_by_pointers", pointed, constants | sizes, options
    return found


def main_loops(lines: list[str], label: str, marks: list[str]) -> list[list[str]]:
    """The innermost loops with a mark, from their first line to their last jump back."""
    labels = {found[1]: index for index, line in enumerate(lines) if (found := re.match(f"({label}):", line))}
    ends: dict[int, int] = {}
    for index, line in enumerate(lines):
        if (target := re.search(f"(?:BRA|bra).*?({label})", line)) and labels.get(target[1], index + 1) <= index:
            ends[labels[target[1]]] = index
    marked = [(a, b) for a, b in ends.items() if any(re.search(mark, x) for mark in marks for x in lines[a:b])]
    inner = [(a, b) for a, b in marked if not any(a <= c and d <= b and (a, b) != (c, d) for c, d in marked)]
    return [lines[a : b + 1] for a, b in inner]


def count(cubin: bytes, ptx: str) -> float:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        listing = subprocess.check_output([os.environ["NVDISASM"], "-c", file.name], text=True)
    # The spinning stands after the kernel's own code, and jumps back into it.
    code = listing[: [*re.finditer(r"\*/\s+EXIT", listing)][-1].start()]
    loops = main_loops(code.splitlines(), r"\.L_x_\d+", list(MARKS))
    written = main_loops(ptx.splitlines(), r"\$L__BB\w+", list(MARKS.values()))
    total = 0.0
    for loop in loops:
        # ptxas may have unrolled it.
        sass, mark = next((sass, mark) for sass, mark in MARKS.items() if re.search(sass, "\n".join(loop)))
        once = max(len(re.findall(mark, "\n".join(each))) for each in written)
        total += sum(";" in line for line in loop) / max(len(re.findall(sass, "\n".join(loop))) // once, 1)
    return total


def measure(case: Case, target: int) -> float | None:
    """With whichever compiler `import triton` gives. None if that fails."""
    import matrix_kernels
    import triton
    from triton.backends.compiler import GPUTarget

    name, signature, constants, options = case
    aligned = {(i,): [["tt.divisibility", 16]] for i, type in enumerate(signature.values()) if "desc" not in type}
    signature = signature | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(getattr(matrix_kernels, name), signature, constants, aligned)
    try:
        compiled = triton.compile(source, target=GPUTarget("cuda", target, 32), options=options)
    except Exception as error:
        print(f"{name}: {str(error)[:200]}", file=sys.stderr)
        return None
    return count(compiled.asm["cubin"], compiled.asm["ptx"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--target", type=int, choices=(100, 103, 120), default=100)
    parser.add_argument("--only", choices=("tilewright", "triton"), help="print one compiler's counts as JSON")
    arguments = parser.parse_args()
    known = cases(128, 128, 4) if arguments.target == 120 else cases(128, 256, 8)
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"there is no {unknown[0]}; there are {', '.join(known)}")
    names = arguments.names or list(known)
    if arguments.only:
        if arguments.only == "tilewright":
            import tilewright.compat

            tilewright.compat.install()
        print(json.dumps([measure(known[name], arguments.target) for name in names]))
        return 0

    bundled = importlib.metadata.distribution("triton").locate_file("triton/backends/nvidia/bin/nvdisasm")
    os.environ.setdefault("NVDISASM", str(bundled))
    command = [sys.executable, __file__, f"--target={arguments.target}", *names, "--only"]
    ours, theirs = (
        json.loads(subprocess.check_output([*command, x]).splitlines()[-1]) for x in ("tilewright", "triton")
    )
    print(f"{'':22}{'Tilewright':>10}{'Triton':>8}{'ratio':>7}")
    for name, own, other in zip(names, ours, theirs, strict=True):
        cells = [f"{value:.0f}" if value else "fails" for value in (own, other)]
        print(f"{name:22}{cells[0]:>10}{cells[1]:>8}" + (f"{own / other:7.2f}" if own and other else ""))
    return 0 if all(ours) else 1


if __name__ == "__main__":
    sys.exit(main())
