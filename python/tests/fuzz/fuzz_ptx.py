"""Mutates the unit tests' inline PTX and its constraints. What the compiler accepts, the simulator loads and runs."""

import functools
import re

import numpy as np
from mutations import ROOT, Mutator, compile_ir, launch

from tilewright import _C
from tilewright.language._emitter import quoted

CONSTRAINTS = ["=r,r,r,r,l", "=r,r,r,r,l,~{memory}", "=&r,0,r,r,l", "=f,f,f,n,l", "=l,l,d,r,N"]
KERNEL = """
func.func @kernel(%p: !tile.ptr<i32>, %a: i32, %b: i32) {{
  %c = arith.constant 5 : i32
  %r = "tile.inline_asm"(%a, %b, %c, %p) <{{text = {text}, constraints = {constraints}, pack = 1 : i32}}>
      : (i32, i32, i32, !tile.ptr<i32>) -> i32
  tile.store %p, %r : !tile.ptr<i32>
  return
}}
"""


@functools.cache
def prepare():
    texts = []
    for path in sorted((ROOT / "unittests/Simulator").glob("*.cpp")):
        source = re.sub(r'"\s+"', "", path.read_text())
        texts += [text for text in re.findall(r'"([^"]*;[^"]*)"', source) if re.search(r"\$\d", text)]
    # The kernel has five operands.
    texts = [re.sub(r"\$(\d+)", lambda match: f"${int(match[1]) % 5}", text).replace("; ", ";\n") for text in texts]
    return (
        texts,
        Mutator(texts, ["$", "$$", "${", "${0:x}", "${:uid}", "$(", "$|", "$)"]),
        Mutator(CONSTRAINTS, "bch*+"),
    )


def make(rng):
    texts, of_text, of_constraints = prepare()
    text, constraints = rng.choice(texts), rng.choice(CONSTRAINTS[:1] * 8 + CONSTRAINTS)
    if rng.random() < 0.15:
        return f"{of_constraints.mutate(rng, constraints).replace(chr(10), '')}\n{text}"
    return f"{constraints}\n{of_text.mutate(rng, text)}"


def run(text, folder):
    """The first line holds the constraints."""
    constraints, _, text = text.partition("\n")
    result = compile_ir(KERNEL.format(text=quoted(text), constraints=quoted(constraints)), num_warps=1)
    if "error" in result:
        assert result["error"]["stack"], result["error"]
        return False
    try:
        loaded = _C.load(_C.SIMULATOR, result["recipe"], result["stages"]["llir"])
        # A loop that never ends would be the kernel's fault.
        if "bra" not in text:
            launch(loaded, (1,), [("p", "*i32", np.zeros(8, np.int32)), ("a", "i32", -7), ("b", "i32", 0)])
    except RuntimeError:
        return False
    return True
