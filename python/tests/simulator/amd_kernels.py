"""Kernels for Triton 3.6 to compile for AMD's GPUs. Only `triton_ir.py` imports this."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd import gfx1250
from triton.language.extra import libdevice


@triton.jit
def matmul(a, b, c, rows, K, M: tl.constexpr, N: tl.constexpr, STEP: tl.constexpr, PRECISION: tl.constexpr):
    m, n, k = tl.program_id(0) * M + tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, STEP)
    total = tl.zeros((M, N), c.dtype.element_ty)
    for start in range(0, K, STEP):
        left = tl.load(a + m * K + start + k[None, :], m < rows)
        right = tl.load(b + (start + k[:, None]) * N + n)
        total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=c.dtype.element_ty)
    tl.store(c + m * N + n, total, m < rows)


@triton.jit
def load_rows(pointer, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.load(pointer + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :])


@triton.jit
def scaled_matmul(a, a_scales, b, b_scales, c, SIZE: tl.constexpr, A: tl.constexpr, B: tl.constexpr):
    """B is K by N, and K is 128. A factor in bf16 has no scales."""
    left = load_rows(a, SIZE, 64 if A == "e2m1" else 128)
    right = load_rows(b, 64 if B == "e2m1" else 128, SIZE)
    right_scales = None if B == "bf16" else load_rows(b_scales, SIZE, 4)
    total = tl.dot_scaled(left, load_rows(a_scales, SIZE, 4), A, right, right_scales, B)
    tl.store(c + tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :], total)


@triton.jit
def reduce_and_scan(x, sums, peaks, scans, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    tile = load_rows(x, ROWS, COLUMNS)
    tl.store(sums + tl.arange(0, ROWS), tl.sum(tile, 1))
    tl.store(peaks + tl.arange(0, COLUMNS), tl.max(tile, 0))
    tl.store(scans + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :], tl.cumsum(tile, 1))


@triton.jit
def softmax(x, out, total, columns, BLOCK: tl.constexpr):
    offsets, inside = tl.program_id(0) * columns + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < columns
    row = tl.load(x + offsets, inside, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + offsets, powers / tl.sum(powers), inside)
    tl.atomic_add(total, tl.num_programs(0))


@triton.jit
def take_turns(turn, total, N: tl.constexpr):
    """The last program goes first."""
    rank = tl.num_programs(0) - 1 - tl.program_id(0)
    while tl.atomic_cas(turn, rank, rank) != rank:
        pass
    tl.store(total + tl.arange(0, N), 2 * tl.load(total + tl.arange(0, N)) + rank)
    tl.debug_barrier()
    tl.atomic_xchg(turn, rank + 1)


@triton.jit
def functions(x, out, N: tl.constexpr):
    i = tl.arange(0, N)
    value = tl.load(x + i)
    tl.store(out + i, libdevice.sin(value))
    tl.store(out + N + i, libdevice.tan(value))
    tl.store(out + 2 * N + i, libdevice.tanh(value))
    tl.store(out + 3 * N + i, libdevice.log1p(tl.abs(value)))
    tl.store(out + 4 * N + i, libdevice.pow(tl.abs(value), tl.full([N], 0.25, value.dtype)))
    tl.store(out + 5 * N + i, libdevice.rsqrt(tl.abs(value)))
    tl.store(out + 6 * N + i, libdevice.atan(value))


@triton.jit
def round_trip(x, narrow, wide, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(narrow + i, tl.load(x + i).to(narrow.dtype.element_ty))
    tl.debug_barrier()
    tl.store(wide + i, tl.load(narrow + i).to(wide.dtype.element_ty))


@gluon.jit
def mover_matmul(a, b, c, rows, K, SIZE: gl.constexpr, STEP: gl.constexpr, DEPTH: gl.constexpr):
    """Two buffers, refilled as soon as they are read. `DEPTH` is the instruction's K."""
    layout: gl.constexpr = gl.amd.AMDWMMALayout(3, True, [2, 2], [16, 16, DEPTH])
    a_layout: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[STEP, 16]], [SIZE, STEP], [1, 0])
    b_layout: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[SIZE, 16]], [STEP, SIZE], [1, 0])
    c_layout: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
    a_tiles = gfx1250.tdm.make_tensor_descriptor(a, [rows, K], [K, 1], [SIZE, STEP], a_layout)
    b_tiles = gfx1250.tdm.make_tensor_descriptor(b, [K, SIZE], [SIZE, 1], [STEP, SIZE], b_layout)
    c_tiles = gfx1250.tdm.make_tensor_descriptor(c, [rows, SIZE], [SIZE, 1], [SIZE, SIZE], c_layout)
    a_ring = gl.allocate_shared_memory(a.dtype.element_ty, [2, SIZE, STEP], a_layout)
    b_ring = gl.allocate_shared_memory(b.dtype.element_ty, [2, STEP, SIZE], b_layout)
    first = gl.program_id(0) * SIZE
    for slot in gl.static_range(2):
        gfx1250.tdm.async_load(a_tiles, [first, slot * STEP], a_ring.index(slot), slot * STEP < K)
        gfx1250.tdm.async_load(b_tiles, [slot * STEP, 0], b_ring.index(slot), slot * STEP < K)
    total = gl.zeros([SIZE, SIZE], c.dtype.element_ty, layout)
    for i in range(gl.cdiv(K, STEP)):
        gfx1250.tdm.async_wait(2)
        gl.thread_barrier()
        left = a_ring.index(i % 2).load(gl.DotOperandLayout(0, layout, 8))
        right = b_ring.index(i % 2).load(gl.DotOperandLayout(1, layout, 8))
        gl.thread_barrier()
        ahead = (i + 2) * STEP
        gfx1250.tdm.async_load(a_tiles, [first, ahead], a_ring.index(i % 2), ahead < K)
        gfx1250.tdm.async_load(b_tiles, [ahead, 0], b_ring.index(i % 2), ahead < K)
        total = gfx1250.wmma(left, right, total)
    gfx1250.tdm.async_wait(0)
    result = gl.allocate_shared_memory(c.dtype.element_ty, [SIZE, SIZE], c_layout, total)
    gl.thread_barrier()
    gfx1250.tdm.async_store(c_tiles, [first, 0], result)
    gfx1250.tdm.async_wait(0)
