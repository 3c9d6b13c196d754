"""Kernels for Triton to compile, in `triton_ir.py`'s process. B is stored [N, K] unless `B_BY_ROWS`."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell as bw


@triton.jit
def described_product(a, b, c, K, A_BY_ROWS: tl.constexpr, B_BY_ROWS: tl.constexpr, SPECIALIZE: tl.constexpr):
    BM: tl.constexpr = c.block_shape[0]
    BN: tl.constexpr = c.block_shape[1]
    BK: tl.constexpr = a.block_shape[1] if A_BY_ROWS else a.block_shape[0]
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), c.dtype)
    for step in tl.range(K // BK, warp_specialize=SPECIALIZE):
        x = a.load([m, step * BK]) if A_BY_ROWS else a.load([step * BK, m]).T
        y = b.load([step * BK, n]) if B_BY_ROWS else b.load([n, step * BK]).T
        total = tl.dot(x, y, total, out_dtype=c.dtype)
    c.store([m, n], total)


@triton.jit
def pointer_product(a, b, c, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows, columns, depth = tl.arange(0, BM)[:, None], tl.arange(0, BN)[None, :], tl.arange(0, BK)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        total += tl.dot(tl.load(a + rows * K + k + depth[None, :]), tl.load(b + (k + depth[:, None]) * BN + columns))
    tl.store(c + rows * BN + columns, total)


@triton.jit
def attention(q, k, v, out, length, SPECIALIZE: tl.constexpr):
    query = q.load([0, 0])
    peak, weight = tl.full((128,), -1e30, tl.float32), tl.zeros((128,), tl.float32)
    total = tl.zeros((128, 64), tl.float32)
    for start in tl.range(0, length, 64, warp_specialize=SPECIALIZE):
        scores = tl.dot(query, k.load([start, 0]).T)
        higher = tl.maximum(peak, tl.max(scores, 1))
        shares, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        total = tl.dot(shares.to(tl.float16), v.load([start, 0]), total * decay[:, None])
        peak, weight = higher, weight * decay + tl.sum(shares, 1)
    out.store([0, 0], total / weight[:, None])


@triton.jit
def load_scales(scales, step, ROWS: tl.constexpr, COUNT: tl.constexpr):
    packed = scales.load([0, 0, step * (COUNT // 4), 0, 0])
    return packed.reshape(ROWS // 128, COUNT // 4, 32, 4, 4).permute(0, 3, 2, 1, 4).reshape(ROWS, COUNT)


@triton.jit
def scaled_product(a, b, sa, sb, c, steps, A: tl.constexpr, B: tl.constexpr):
    BM: tl.constexpr = c.block_shape[0]
    BN: tl.constexpr = c.block_shape[1]
    COUNT: tl.constexpr = 4 * sa.block_shape[2]
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(steps):
        x, y = a.load([0, step * a.block_shape[1]]), b.load([0, step * b.block_shape[1]])
        total = tl.dot_scaled(x, load_scales(sa, step, BM, COUNT), A, y.T, load_scales(sb, step, BN, COUNT), B, total)
    c.store([0, 0], total)


@triton.jit
def load_tile(x, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.load(x + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :])


@triton.jit
def scaled_tile(a, b, sa, sb, c, BN: tl.constexpr):
    """The scales pass through registers, and B is stored [K, N]."""
    x, y = load_tile(a, 128, 128), load_tile(b, 128, BN)
    total = tl.dot_scaled(x, load_tile(sa, 128, 4), "e4m3", y, load_tile(sb, BN, 4), "e4m3")
    tl.store(c + tl.arange(0, 128)[:, None] * BN + tl.arange(0, BN)[None, :], total)


@gluon.jit
def places(ROWS: gl.constexpr, COLUMNS: gl.constexpr, layout: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))
    return rows[:, None] * COLUMNS + gl.arange(0, COLUMNS, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def through_tensor_memory(x, out, M: gl.constexpr, STRIDE: gl.constexpr, STORE: gl.constexpr, LOAD: gl.constexpr):
    dtype: gl.constexpr = x.dtype.element_ty
    layout: gl.constexpr = bw.TensorMemoryLayout((M, 64), STRIDE)
    given: gl.constexpr = bw.get_tmem_reg_layout(dtype, (M, 64), layout, gl.num_warps(), STORE)
    taken: gl.constexpr = bw.get_tmem_reg_layout(dtype, (M, 64), layout, gl.num_warps(), LOAD)
    cells = bw.allocate_tensor_memory(dtype, (M, 64), layout)
    cells.store(gl.load(x + places(M, 64, given)))
    gl.store(out + places(M, 64, taken), cells.load(taken))


@gluon.jit
def to_shared(x, ROWS: gl.constexpr, COLUMNS: gl.constexpr, SWIZZLE: gl.constexpr):
    dtype: gl.constexpr = x.dtype.element_ty
    values = gl.load(x + places(ROWS, COLUMNS, gl.BlockedLayout([1, 4], [8, 4], [4, 1], [1, 0])))
    layout: gl.constexpr = gl.NVMMASharedLayout(SWIZZLE, dtype.primitive_bitwidth)
    return gl.allocate_shared_memory(dtype, (ROWS, COLUMNS), layout, values)


@gluon.jit
def drain(cells, out):
    done = gl.allocate_shared_memory(gl.int64, [1], bw.mbarrier.MBarrierLayout())
    bw.mbarrier.init(done, 1)
    bw.tcgen05_commit(done)
    bw.mbarrier.wait(done, 0)
    layout: gl.constexpr = bw.get_tmem_reg_layout(cells.dtype, cells.shape, cells.layout, 4)
    gl.store(out + places(cells.shape[0], cells.shape[1], layout), cells.load(layout))


@gluon.jit
def copy_to_tensor_memory(x, out, N: gl.constexpr, SWIZZLE: gl.constexpr):
    source = to_shared(x, 128, N, SWIZZLE)
    cells = bw.allocate_tensor_memory(x.dtype.element_ty, (128, N), bw.TensorMemoryLayout((128, N), 1))
    bw.fence_async_shared()
    bw.tcgen05_copy(source, cells)
    drain(cells, out)
    source._keep_alive()


@gluon.jit
def one_product(a, b, c, M: gl.constexpr, SWIZZLE: gl.constexpr, A_IN_TENSOR_MEMORY: gl.constexpr):
    y = to_shared(b, 64, 64, SWIZZLE)
    layout: gl.constexpr = bw.TensorMemoryLayout((M, 64), 1)
    if A_IN_TENSOR_MEMORY:
        given: gl.constexpr = bw.get_tmem_reg_layout(a.dtype.element_ty, (M, 64), layout, 4)
        x = bw.allocate_tensor_memory(a.dtype.element_ty, (M, 64), layout, gl.load(a + places(M, 64, given)))
    else:
        x = to_shared(a, M, 64, SWIZZLE)
    total = bw.allocate_tensor_memory(gl.float32, (M, 64), layout)
    bw.fence_async_shared()
    bw.tcgen05_mma(x, y, total, use_acc=False)
    drain(total, c)
    y._keep_alive()
    if not A_IN_TENSOR_MEMORY:
        x._keep_alive()


@gluon.jit
def share_out(x, ROWS: gl.constexpr, COLUMNS: gl.constexpr, ctas: gl.constexpr):
    values = gl.load(x + places(ROWS, COLUMNS, gl.BlockedLayout([1, 4], [8, 4], [4, 1], [1, 0], cga_layout=ctas)))
    return gl.allocate_shared_memory(
        gl.float16, (ROWS, COLUMNS), gl.NVMMASharedLayout(128, 16, cga_layout=ctas), values
    )


@gluon.jit
def pair_product(a, b, c, M: gl.constexpr):
    x, y = share_out(a, M, 64, [[1, 0]]), share_out(b, 64, 128, [[0, 1]])
    layout: gl.constexpr = bw.TensorMemoryLayout((M // 2, 128), 1, cta_split_num=(2, 1), two_ctas=True)
    total = bw.allocate_tensor_memory(gl.float32, (M, 128), layout)
    done = gl.allocate_shared_memory(gl.int64, [1], bw.mbarrier.MBarrierLayout())
    bw.mbarrier.init(done, 1)
    bw.fence_async_shared(cluster=True)
    bw.tcgen05_mma(x, y, total, use_acc=False, mbarriers=[done])
    bw.mbarrier.wait(done, 0)
    taken: gl.constexpr = bw.get_tmem_reg_layout(gl.float32, (M, 128), layout, 4, cga_layout=[[1, 0]])
    gl.store(c + places(M, 128, taken), total.load(taken))
    x._keep_alive()
    y._keep_alive()
