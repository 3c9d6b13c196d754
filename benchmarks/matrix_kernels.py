"""Plain and block-scaled matmuls in the spellings that Blackwell's users write. B is stored [N, K]."""

import triton
import triton.language as tl


@triton.jit
def by_pointers(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    pa, pb = a + m[:, None] * K + k[None, :], b + n[None, :] * K + k[:, None]
    acc = tl.zeros([BM, BN], tl.float32)
    for start in range(0, K, BK):
        x = tl.load(pa, (m[:, None] < M) & (k[None, :] < K - start), 0.0)
        y = tl.load(pb, (n[None, :] < N) & (k[:, None] < K - start), 0.0)
        acc = tl.dot(x, y, acc)
        pa += BK
        pb += BK
    tl.store(c + m[:, None] * N + n[None, :], acc, (m[:, None] < M) & (n[None, :] < N))


@triton.jit
def by_descriptors(a, b, c, K, SPECIALIZE: tl.constexpr):
    BM: tl.constexpr = c.block_shape[0]
    BN: tl.constexpr = c.block_shape[1]
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros([BM, BN], tl.float32)
    for k in tl.range(0, K, a.block_shape[1], warp_specialize=SPECIALIZE):
        acc = tl.dot(a.load([row, k]), b.load([column, k]).T, acc)
    c.store([row, column], acc.to(c.dtype))


@triton.jit
def packed_scales(scales, tile, step):
    """A block of scales that `swizzle_scales` packed, as [rows, blocks of K]."""
    down: tl.constexpr = scales.block_shape[1]
    across: tl.constexpr = scales.block_shape[2]
    chunks = scales.load([0, tile * down, step * across, 0, 0]).reshape(down, across, 32, 4, 4)
    return chunks.permute(0, 3, 2, 1, 4).reshape(128 * down, 4 * across)


@triton.jit
def scaled_by_descriptors(a, b, a_scales, b_scales, c, steps, A: tl.constexpr, B: tl.constexpr):
    BM: tl.constexpr = c.block_shape[0]
    BN: tl.constexpr = c.block_shape[1]
    down, across = tl.program_id(0), tl.program_id(1)
    row, column = down * BM, across * BN
    acc = tl.zeros([BM, BN], tl.float32)
    for step in range(steps):
        x, y = a.load([row, step * a.block_shape[1]]), b.load([column, step * b.block_shape[1]])
        x_scales, y_scales = packed_scales(a_scales, down, step), packed_scales(b_scales, across, step)
        acc = tl.dot_scaled(x, x_scales, A, y.T, y_scales, B, acc)
    c.store([row, column], acc.to(c.dtype))


@triton.jit
def scaled_by_pointers(
    a, b, a_scales, b_scales, c, N, K, pitch,
    A: tl.constexpr, B: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Whole tiles only. Scales are [rows, K / BLOCK], with rows `pitch` apart."""
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    a_packs: tl.constexpr = 2 if A == "e2m1" else 1
    b_packs: tl.constexpr = 2 if B == "e2m1" else 1
    pa = a + m[:, None] * (K // a_packs) + tl.arange(0, BK // a_packs)[None, :]
    pb = b + n[None, :] * (K // b_packs) + tl.arange(0, BK // b_packs)[:, None]
    blocks = tl.arange(0, BK // BLOCK)[None, :]
    sa, sb = a_scales + m[:, None] * pitch + blocks, b_scales + n[:, None] * pitch + blocks
    acc = tl.zeros([BM, BN], tl.float32)
    for _ in range(0, K, BK):
        acc = tl.dot_scaled(tl.load(pa), tl.load(sa), A, tl.load(pb), tl.load(sb), B, acc)
        pa += BK // a_packs
        pb += BK // b_packs
        sa += BK // BLOCK
        sb += BK // BLOCK
    tl.store(c + m[:, None] * N + n[None, :], acc)
