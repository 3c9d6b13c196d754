"""The simulator's counts, against values worked out from the rules in NVIDIA's CUDA programming guide."""

import inspect

import numpy as np
import pytest

import tilewright as tw
import tilewright.language as tl
from tilewright.simulator import Counts, Line, count, run_llvm

pytestmark = pytest.mark.usefixtures("simulator")


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return Line(__file__, first + next(i for i, line in enumerate(lines) if text in line))


def aligned(size, dtype=np.float32):
    memory = np.zeros(size + 32, dtype)
    return memory[-memory.ctypes.data % 32 // memory.itemsize :][:size]


@tw.jit
def gather(x, out, stride, shift):
    i = tl.program_id(0) * 32 + tl.arange(0, 32)
    values = tl.load(x + i * stride + shift)
    tl.store(out + i, values)


@pytest.mark.parametrize(
    "stride, shift, sectors, used",
    # A warp reads 32 words: in a row, across a fifth sector, every other one, one to a sector, and all the same.
    [(1, 0, 4, 128), (1, 1, 5, 128), (2, 0, 8, 128), (8, 0, 32, 128), (0, 0, 1, 4)],
)
def test_sectors(stride, shift, sectors, used):
    with count() as counts:
        gather[3,](aligned(1024), aligned(96), stride, shift, num_warps=1)
    assert counts == {
        line_of(gather, "tl.load"): Counts(global_requests=3, sectors=3 * sectors, bytes_used=3 * used),
        line_of(gather, "tl.store"): Counts(global_requests=3, sectors=3 * 4, bytes_used=3 * 128),
    }


def test_lanes_that_a_mask_gives_different_trips_make_different_requests():
    @tw.jit
    def diagonal(out, trips):
        i = tl.arange(0, 32)
        for trip in range(trips):
            tl.store(out + i, 1.0, i == trip)

    with count() as counts:
        diagonal[1,](aligned(32), 10, num_warps=1)
    assert counts == {line_of(diagonal, "tl.store"): Counts(global_requests=10, sectors=10, bytes_used=40)}


@pytest.mark.parametrize(
    "words, stride, conflicts",
    [
        (1, 4, 0),
        (1, 8, 1),  # Lanes i and i + 16 share a bank.
        (1, 128, 31),  # All are in bank 0.
        (1, 132, 0),  # A word of padding spreads them again.
        (1, 0, 0),  # One word is broadcast.
        (2, 8, 0),  # Each half of the warp fills the banks once.
        (2, 16, 2),  # Each half takes two passes.
        (4, 16, 0),
        (4, 128, 28),  # Each quarter takes eight.
    ],
)
def test_bank_conflicts(words, stride, conflicts):
    text = f"""
        @shared = external addrspace(3) global [0 x i8]
        define ptx_kernel void @k() {{
          %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %at = getelementptr [{stride} x i8], ptr addrspace(3) @shared, i32 %lane
          store <{words} x i32> zeroinitializer, ptr addrspace(3) %at
          call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
          load <{words} x i32>, ptr addrspace(3) %at
          ret void
        }}"""
    with count() as counts:
        run_llvm(text, "k", (1,), 32, 8192, [])
    assert counts == {Line("", 0): Counts(shared_requests=2, bank_conflicts=2 * conflicts, barriers=1)}


def test_barriers_add_up_over_programs_and_launches_in_the_block():
    @tw.jit
    def pause(trips):
        for _ in range(trips):
            tl.debug_barrier()

    with count() as outer:
        pause[3,](5)
        with count() as inner:
            pause[2,](7)
    pause[2,](7)
    line = line_of(pause, "tl.debug_barrier")
    assert inner == {line: Counts(barriers=14)}
    assert outer == {line: Counts(barriers=15 + 14)}


# A 64x64x32 product is 4 x 8 x 2 instructions of m16n8k16, or 2 of m64n64k16.
@pytest.mark.parametrize("target, instructions", [("sm_80", 64), ("sm_90a", 2)])
def test_matrix_instructions(target, instructions, monkeypatch):
    @tw.jit
    def product(a, b, out):
        i, k = tl.arange(0, 64), tl.arange(0, 32)
        left, right = tl.load(a + i[:, None] * 32 + k[None, :]), tl.load(b + k[:, None] * 64 + i[None, :])
        result = tl.dot(left, right)
        tl.store(out + i[:, None] * 64 + i[None, :], result)

    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)
    with count() as counts:
        product[1,](aligned(2048, np.float16), aligned(2048, np.float16), aligned(4096))
    assert counts[line_of(product, "tl.dot")].matrix_instructions == instructions
    total = sum(counts.values(), Counts())
    assert (total.matrix_instructions, total.bytes_used) == (instructions, 2 * 2048 * 2 + 4096 * 4)
