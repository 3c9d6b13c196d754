"""Runs a kernel that is a few lines of LLVM IR, for the tests of AMD's models."""

import re

import numpy as np
import pytest
from small_workloads import aligned

from tilewright import simulator

LANES = {"gfx942": 64, "gfx950": 64, "gfx1250": 32}
TARGETS = list(LANES)
LAYOUT = "e-p3:32:32-p5:32:32-p8:128:128-i64:64-A5-G1"

BARRIER = "call void @.s.barrier()"
WRITE = "store i32 %tid, LDS %own"


def drain(target):
    """Waits for the wave's accesses to LDS."""
    return 'fence syncscope("workgroup") release' if target == "gfx1250" else "call void @.s.waitcnt(i32 49279)"


def when(condition, *steps):
    label = condition.lstrip("%")
    return "\n".join([f"br i1 {condition}, label %if.{label}, label %end.{label}", f"if.{label}:", *steps]) + (
        f"\nbr label %end.{label}\nend.{label}:"
    )


def run(target, *steps, x=None, waves=1, lds=4096, more="", result="i32", out=None, grid=(1,)):
    """Gives each thread's `%result`, if the steps define one.

    `@.` stands for `@llvm.amdgcn.`, and `GLOBAL` and `LDS` for pointer types. `%tid`, `%lane` and `%wave` number the
    thread. `%first` is wave 0, `%second` the others, and `%odd` the odd lanes. `%own` is the thread's word of `@lds`,
    and `%source` its word of `%x`, which counts from 1000 unless it is given.
    """
    lanes, body = LANES[target], "\n".join(steps)
    if "%result =" in body:
        body += (
            f"\n%mine = getelementptr {result}, GLOBAL %out, i32 %tid\nstore {result} %result, GLOBAL %mine, align 1"
        )
    text = f"""target datalayout = "{LAYOUT}"
        @lds = external addrspace(3) global [0 x i8]
        define amdgpu_kernel void @k(GLOBAL inreg %x, GLOBAL inreg %out) "target-cpu"="{target}" {{
        entry:
          %tid = call i32 @.workitem.id.x()
          %lane = urem i32 %tid, {lanes}
          %wave = udiv i32 %tid, {lanes}
          %first = icmp eq i32 %wave, 0
          %second = icmp ne i32 %wave, 0
          %odd = trunc i32 %tid to i1
          %own = getelementptr i32, LDS @lds, i32 %tid
          %source = getelementptr i32, GLOBAL %x, i32 %tid
          {body}
          ret void
        }}
        {more}"""
    text = re.sub(r"\bLDS\b", "ptr addrspace(3)", text.replace("GLOBAL", "ptr addrspace(1)"))
    x = aligned(np.arange(1000, 2024, dtype=np.int32)) if x is None else x
    out = np.full(waves * lanes, -7, np.int32) if out is None else out
    simulator.run_llvm(text.replace("@.", "@llvm.amdgcn."), "k", grid, waves * lanes, lds, {"x": x, "out": out})
    return out


def fault(target, *steps, **options):
    with pytest.raises(RuntimeError) as raised:
        run(target, *steps, **options)
    return str(raised.value)
