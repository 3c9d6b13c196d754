"""Tensor memory, its products, pairs of CTAs and launch control in the explicit layer, also by Gluon's names."""

import re
import runpy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_pointer_boxes import product
from test_tensor_products import blackwell, block, quantized, small, zeros  # noqa: F401

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.errors import CompilationError, OutOfResources
from tilewright.experimental.gluon import language as gl
from tilewright.experimental.gluon.language.nvidia import blackwell as bw
from tilewright.experimental.gluon.nvidia.blackwell import TensorDescriptor


@tw.jit
def through(x, out, M: tl.constexpr, N: tl.constexpr, PACKED: tl.constexpr):
    ring = gpu.tensor_buffer(x.dtype.element_ty, (M, N), slots=2, packed=PACKED)
    tile = tl.load(block(x, M, N))
    ring[0].store(tile + 1)
    ring[1].store(tile)
    ring[1].store(0, pred=tl.program_id(0) > 0)
    tl.store(block(out, M, N), ring[1].load() + ring[0].load())


@pytest.mark.parametrize(
    "dtype, M, N, packed, warps",
    [
        (np.float32, 128, 64, False, 4),
        (np.int32, 64, 2, False, 8),
        (np.float32, 300, 21, False, 16),
        (np.float16, 40, 50, True, 8),
        (np.float16, 128, 24, False, 4),
        (np.int8, 256, 100, True, 8),
    ],
)
def test_a_tile_comes_back(rng, dtype, M, N, packed, warps):
    x, out = tw.to_device(rng.integers(-50, 50, (M, N)).astype(dtype)), zeros(M, N, dtype=dtype)
    through[(1,)](x, out, M, N, packed, num_warps=warps)
    assert_array_equal(out.numpy(), 2 * x.numpy() + 1)


@tw.jit
def halves(x, out, M: tl.constexpr):
    cells = gpu.tensor_buffer(tl.float32, (M, 96))
    cells.store(tl.load(block(x, M, 96)))
    first, last = cells.slice(0, 32), cells.slice(32, 64).slice(32, 32)
    kept = first.load()
    first.store(last.load())
    last.store(kept)
    tl.store(block(out, M, 96), cells.reinterpret(tl.int32).load())


@pytest.mark.parametrize("M, warps", [(64, 4), (128, 8), (256, 8)])
def test_views(rng, M, warps):
    x, out = small(rng, M, 96, dtype=np.float32), zeros(M, 96, dtype=np.int32)
    halves[(1,)](x, out, M, num_warps=warps)
    assert_array_equal(out.numpy().view(np.float32), np.hstack(np.hsplit(x.numpy(), 3)[::-1]))


@tw.jit
def multiply(a, b, c, again, LEFT: tl.constexpr, M: tl.constexpr):
    pair: tl.constexpr = gpu.num_ctas() == 2
    by_rows: tl.constexpr = (0,) if pair else ()
    element: tl.constexpr = a.dtype.element_ty
    x, y = gpu.buffer(element, (M, 64), split=by_rows), gpu.buffer(element, (64, 32), split=(1,) if pair else ())
    sums, done = gpu.tensor_buffer(c.dtype.element_ty, (M, 32), split=by_rows, pair=pair), gpu.mbarrier()
    tile = tl.load(block(a, M, 64))
    y.store(tl.load(block(b, 64, 32)))
    left = x if LEFT == "shared" else gpu.tensor_buffer(element, (M, 64), split=by_rows, packed=True)
    (x if LEFT == "copied" else left).store(tile)
    if LEFT == "copied":
        gpu.tensor_copy(x, left)
    gpu.tensor_mma(left, y, sums, accumulate=False)
    gpu.tensor_mma(left, y, sums, accumulate=again > 1, pred=again > 0)
    gpu.commit(done)
    gpu.wait(done, 0)
    tl.store(block(c, M, 32), sums.load())


@pytest.mark.parametrize(
    "left, M, ctas, sums",
    [
        *((left, 128 * ctas, ctas, np.float32) for left in ("shared", "stored", "copied") for ctas in (1, 2)),
        ("shared", 64, 1, np.float16),
        ("stored", 64, 1, np.float32),
        ("copied", 256, 1, np.float16),
    ],
)
def test_a_product_with_its_flag_and_its_predicate(rng, left, M, ctas, sums):
    a, b, c = small(rng, M, 64), small(rng, 64, 32), zeros(M, 32, dtype=sums)
    for again, times in ((0, 1), (3, 2)):
        multiply[(1,)](a, b, c, again, left, M, num_ctas=ctas)
        assert_array_equal(c.numpy(), times * product(a.numpy(), b.numpy()))


@tw.jit
def by_gluon(a, b, a_scales, b_scales, c, S: gl.constexpr, A: gl.constexpr, B: gl.constexpr, CGA: gl.constexpr):
    M: gl.constexpr = a.block_shape[0]
    N: gl.constexpr = b.block_shape[0]
    pair: gl.constexpr = gl.num_ctas() > 1
    x, y = (
        gl.allocate_shared_memory(a.dtype, a.block_shape, a.layout),
        gl.allocate_shared_memory(b.dtype, b.block_shape, b.layout),
    )
    full, done = bw.mbarrier.allocate_mbarrier(two_ctas=pair), bw.mbarrier.allocate_mbarrier()
    bw.mbarrier.init(full, count=1)
    bw.mbarrier.init(done, count=bw.tcgen05_mma_barrier_count([x, y], multicast=True, two_ctas=pair))
    bw.mbarrier.expect(full, a.nbytes_per_cta + b.nbytes_per_cta)
    bw.tma.async_load(a, [0, 0], full, x, multicast=True)
    bw.tma.async_load(b, [0, 0], full, y, multicast=True)
    element: gl.constexpr = a_scales.dtype.element_ty
    left = bw.allocate_tensor_memory(element, [M, S], bw.TensorMemoryScalesLayout(CGA), gl.load(block(a_scales, M, S)))
    right = bw.allocate_tensor_memory(element, [N, S], bw.TensorMemoryScalesLayout(), gl.load(block(b_scales, N, S)))
    sums = bw.allocate_tensor_memory(gl.float32, [M, N], bw.TensorMemoryLayout((128, N), 1, CGA, two_ctas=pair))
    bw.mbarrier.wait(full, 0)
    bw.tcgen05_mma_scaled(
        x, y.permute((1, 0)), sums, left, right, A, B, use_acc=False, multicast=True, mbarriers=[done]
    )
    bw.mbarrier.wait(done, 0)
    gl.store(block(c, M, N), sums.load(sums.get_reg_layout()))


@pytest.mark.parametrize(
    "formats, ctas, N", [(("mxfp8", "mxfp4"), 1, 64), (("nvfp4", "nvfp4"), 2, 256), (("mxfp4", "mxfp8"), 4, 128)]
)
def test_scales_that_threads_store(rng, formats, ctas, N):
    M, K, down = 128 * ctas, 256, [[1, 0], [2, 0]][: ctas // 2]
    (a, a_scales, left), (b, b_scales, right) = (quantized(rng, n, K, x) for n, x in zip((M, N), formats, strict=True))

    def describe(data, steps):
        is_padded = data.dtype == np.uint8 and formats[0] != formats[1]
        layout = gl.NVMMASharedLayout.get_default_for(data.shape, gl.uint8, fp4_padded=is_padded, cga_layout=steps)
        return TensorDescriptor.from_tensor(tw.to_device(data.view(np.uint8)), list(data.shape), layout)

    c, names = zeros(M, N), ["e4m3" if format == "mxfp8" else "e2m1" for format in formats]
    operands = describe(a, down), describe(b, [[1, 0], [0, 0]][: ctas // 2])
    cga = tuple(map(tuple, down))
    by_gluon[(1,)](
        *operands, *map(tw.to_device, (a_scales, b_scales)), c, a_scales.shape[1], *names, cga, num_ctas=ctas
    )
    assert_array_equal(c.numpy(), left @ right.T)


@tw.jit
def takes_over(runs, takers):
    answer, bar = gpu.buffer(tl.int64, (2,)), gpu.mbarrier()
    me = tl.program_id(0) * 3 + tl.program_id(1)
    x, y, phase, has_work = tl.program_id(0), tl.program_id(1), 0, True
    while has_work:
        tl.atomic_add(runs + x * 3 + y, 1, sem="relaxed")
        tl.store(takers + x * 3 + y, me)
        gpu.expect(bar, 16)
        gl.barrier(cluster=True)
        bw.clc.try_cancel(answer, bar)
        gpu.wait(bar, phase)
        result = bw.clc.load_result(answer)
        has_work, x, y, phase = result.is_canceled(), result.program_id(0), result.program_id(1), phase ^ 1


@pytest.mark.parametrize("target, ctas", [("sm_100a", 1), ("sm_100a", 2), ("sm_120a", 1)])
def test_each_program_runs_once_whoever_takes_it(monkeypatch, target, ctas):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)
    runs, takers = np.zeros(21, np.int32), np.zeros(21, np.int32)
    takes_over[(7, 3)](runs, takers, num_ctas=ctas)
    assert_array_equal(runs, 1)
    assert len(set(takers)) < 21


HEADER = """
import tilewright as tw, tilewright.language as tl
from tilewright import gpu

@tw.jit
def kernel():
    x, y, bar = gpu.buffer(tl.float16, (128, 64)), gpu.buffer(tl.float16, (64, 128)), gpu.mbarrier()
    p, q = gpu.buffer(tl.uint8, (128, 64)), gpu.buffer(tl.uint8, (128, 64)).T
    sums = lambda rows=128, columns=128, **rest: gpu.tensor_buffer(tl.float32, (rows, columns), **rest)
    scales = lambda rows=128, count=4, type=tl.uint8: gpu.scale_buffer(type, (rows, count))
"""


@pytest.mark.parametrize(
    "body, options, message",
    [
        ("sums(32)", {}, "needs more than 32 rows in each CTA"),
        ("gpu.tensor_buffer(tl.float64, (128, 8))", {}, "numbers of up to 32 bits"),
        ("gpu.tensor_buffer(tl.float32, (128,))", {}, "a layout of rank 2 does not fit"),
        ("scales(type=tl.float16)", {}, "scales of 8"),
        ("sums(64).slice(1, 2)", {}, "multiples of 2"),
        ("sums().slice(64, 128)", {}, "do not lie in"),
        ("sums().reinterpret(shape=(128, 256)).load()", {}, "needs 1024 bytes"),
        ("sums().T", {}, "needs a buffer in shared memory"),
        ("gpu.tensor_mma(x, y, y)", {}, "the accumulator needs a buffer in tensor memory"),
        ("gpu.tensor_mma(x, x, sums())", {}, "cannot multiply"),
        (
            "gpu.tensor_mma(x, y.reinterpret(tl.bfloat16), sums())",
            {},
            "has no instruction that adds 'f16' times 'bf16'",
        ),
        ("gpu.tensor_mma(p, q, sums())", {}, "without scales, no instruction multiplies uint8"),
        ("gpu.tensor_mma(x.slice(0, 96), y, sums(96))", {}, "64 rows or a multiple of 128"),
        ("gpu.tensor_mma(gpu.buffer(tl.float16, (128, 8)), y.slice(0, 8), sums())", {}, "a multiple of 32 bytes"),
        ("gpu.tensor_mma(p, q, sums(), (scales(), scales(count=8)))", {}, "128 by 4 scales for its right operand"),
        ("gpu.tensor_mma(p, q, sums(), (scales(), scales(type=tl.float8e4nv)))", {}, "both e8m0, or both e4m3"),
        ("gpu.tensor_mma(p, q, sums(), (scales(), scales()), ('e4m3', 'e2m1'))", {}, "must be fp4_padded"),
        ("gpu.tensor_mma(p.slice(0, 64), q, sums(64), (scales(64), scales()))", {}, "more than 64 rows"),
        ("gpu.tensor_copy(gpu.buffer(tl.uint8, (128, 4)), scales())", {}, "in chunks of 128 rows by 4"),
        ("sums(256, pair=True)", {}, "split must start with 0"),
        ("gpu.mbarrier(pair=True)", {}, "a pair needs num_ctas of 2"),
        ("gpu.tensor_mma(x, y, sums(split=(0,), pair=True))", {"num_ctas": 2}, "cannot split this tile across a pair"),
        (
            "gpu.tensor_mma(gpu.buffer(tl.float16, (256, 64), split=(0,)), y, sums(256, split=(0,), pair=True))",
            {"num_ctas": 2},
            "the columns of its right",
        ),
        ("gpu.commit(gpu.mbarrier(pair=True))", {"num_ctas": 2}, "its mbarrier cannot be a pair's"),
        ("sums().store(0)", {"num_warps": 2}, "needs four warps or more"),
        ("gpu.try_cancel(x, bar)", {}, "two int64 in each CTA"),
        ("sums().store(0)", {"target": "sm_90a"}, "sm_90a has no tensor memory"),
        ("gpu.commit(bar)", {"target": "sm_120a"}, "sm_120a has no tensor memory"),
        ("gpu.try_cancel(gpu.buffer(tl.int64, (2,)), bar)", {"target": "sm_90a"}, "has no cluster launch control"),
        ("gpu.tensor_buffer(tl.float32, (128, 256), slots=3)[0].store(0)", {}, "needs 768 columns of tensor memory"),
    ],
)
def test_errors(tmp_path, monkeypatch, body, options, message):
    options = dict(options)
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", options.pop("target", "sm_100a"))
    source = f"{HEADER}    {body}\n"
    path = tmp_path / "snippet.py"
    path.write_text(source)
    with pytest.raises((CompilationError, OutOfResources), match=re.escape(message)) as caught:
        runpy.run_path(str(path))["kernel"][(1,)](**options)
    assert f"snippet.py:{source.count(chr(10))}:" in str(caught.value)
