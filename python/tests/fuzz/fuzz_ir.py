"""Mutates the lit tests' IR, and gives it to `tile-opt` with the test's own passes or a whole compile."""

import functools
import re
import shlex

from mutations import ROOT, Mutator, compile_ir

from tilewright import _C

WHOLE = ["--emit=ptx", "--emit=ptx --target=sm_80", "--emit=ptx --num-warps=1"]
LATER = ["", "--canonicalize --cse", "--tile-gpu-to-llvm", "--tile-gpu-place-waits --tile-gpu-allocate-shared"]
LATER += [f"{LATER[-1]} --tile-gpu-insert-barriers --tile-gpu-order-global --tile-gpu-to-llvm"]


def _pieces(text):
    """Each function of a lit test, with the aliases and the module around it."""
    for part in re.split(r"^//\s*---.*\n", text, flags=re.MULTILINE):
        part = re.sub(r"^\s*//.*\n", "", part, flags=re.MULTILINE)
        function = re.compile(r"^( *)func\.func.*?^\1}\n", re.MULTILINE | re.DOTALL)
        found = list(function.finditer(part))
        for each in found:
            yield function.sub("", part[: each.start()]) + each[0] + function.sub("", part[each.end() :])
        if part.strip() and not found:
            yield part


@functools.cache
def prepare():
    cases = []
    for path in sorted((ROOT / "test/lit").rglob("*.mlir")):
        text = re.sub(r"\\\n// RUN:", "", path.read_text())
        commands = re.findall(r"RUN: tile-opt %s([^|\n]*)", text)
        own = [" ".join(re.findall(r'--tile-[^\s"]+(?:"[^"]*")?', command)) for command in commands] or [""]
        for piece in _pieces(text):
            flags = [f"{first} {then}" for first in own for then in ["", "", *LATER]]
            if "tile_gpu." not in piece:
                flags += WHOLE * len(own) * 2
            cases += [(piece, flags)] * (1 if "invalid" in path.name else 4)
        if path.parent.name == "Inputs":
            staged = re.sub(r" loc\(#loc\d*\)|#loc.*\n", "", compile_ir(text)["stages"]["tile_gpu"])
            cases += [(staged, LATER)] * 16
    return cases, Mutator([text for text, _ in cases], ["index", "i0", "i128", "f80", "ui8"])


def make(rng):
    cases, mutator = prepare()
    text, flags = rng.choice(cases)
    return f"// {rng.choice(flags)}\n{mutator.mutate(rng, text)}"


def run(text, folder):
    """The first line holds the flags."""
    (folder / "case.mlir").write_text(text)
    flags = shlex.split(text.partition("\n")[0])[1:]
    arguments = ["tile-opt", str(folder / "case.mlir"), "-o", str(folder / "out"), *flags]
    return _C.run_tile_opt([argument.encode() for argument in arguments]) == 0
